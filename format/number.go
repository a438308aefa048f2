package format

import (
	"cmp"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/aichat/aichat/format/internal/cldr"
)

const (
	// maxDecimals is the usual limit for a format that has no fixed decimals.
	maxDecimals = 8
	// maxCodeLength keeps a long text in "currency" from being copied into every cell.
	maxCodeLength = 32
	// currencySpace is CLDR's currencySpacing, which is the same in every locale.
	currencySpace = "\u00a0"
)

type sign uint8

const (
	noSign sign = iota
	minusSign
	plusSign
)

// An affix is the text on one side of the digits, split at the currency symbol.
type affix struct {
	before, after string
	hasSymbol     bool
}

// A numberPattern is a compiled CLDR pattern such as "¤#,##0.00;¤-#,##0.00".
type numberPattern struct {
	prefix, suffix     [3]affix // by sign
	primary, secondary int      // digits in the last group, and in the others
	minGrouping        int
	decimal, group     string
	zero               rune
}

func compileNumber(pattern string, n *cldr.Numbers) numberPattern {
	positive, negative, ok := strings.Cut(pattern, ";")
	if !ok {
		negative = "-" + positive
	}
	p := numberPattern{minGrouping: int(n.MinGrouping), decimal: n.Decimal, group: n.Group, zero: n.Zero}

	_, body, _ := splitPattern(positive)
	whole, _, _ := strings.Cut(body, ".")
	groups := strings.Split(whole, ",")
	p.primary = len(groups[len(groups)-1])
	p.secondary = p.primary
	if len(groups) > 2 {
		p.secondary = len(groups[len(groups)-2])
	}

	// The plus sign takes the place of the minus in the negative subpattern.
	for s, form := range [...]struct{ pattern, symbol string }{
		noSign: {positive, ""}, minusSign: {negative, n.Minus}, plusSign: {negative, n.Plus},
	} {
		prefix, _, suffix := splitPattern(form.pattern)
		if gap, _, ok := strings.Cut(suffix, "%"); ok && !strings.ContainsFunc(gap, unicode.IsSpace) {
			suffix = " " + suffix // the module's page writes "415.01 %"
		}
		compile := func(text string) (a affix) {
			text = strings.ReplaceAll(strings.ReplaceAll(text, "-", form.symbol), "%", n.Percent)
			a.before, a.after, a.hasSymbol = strings.Cut(text, "¤")
			return a
		}
		p.prefix[s], p.suffix[s] = compile(prefix), compile(suffix)
	}
	return p
}

func compileMoney(pattern string, n *cldr.Numbers) numberPattern {
	p := compileNumber(pattern, n)
	p.decimal, p.group = n.MoneyDecimal, n.MoneyGroup
	return p
}

func splitPattern(pattern string) (prefix, body, suffix string) {
	start, end := strings.IndexAny(pattern, "#0"), strings.LastIndexAny(pattern, "#0")+1
	return pattern[:start], pattern[start:end], pattern[end:]
}

// A numberStyle has the settings for writing one kind of number.
type numberStyle struct {
	*numberPattern
	minDecimals, maxDecimals int
	// roundsToZero is set where a smaller value means nothing, as with a tenth of
	// a cent. Otherwise such a value keeps its decimals, so as not to read as zero.
	roundsToZero bool

	symbol string
	// Whether the symbol needs a space where it comes before or after a digit.
	spaceAsPrefix, spaceAsSuffix bool
}

// fixedStyle always rounds to the given decimals.
func fixedStyle(p *numberPattern, decimals int) numberStyle {
	return numberStyle{numberPattern: p, minDecimals: decimals, maxDecimals: decimals, roundsToZero: true}
}

// moneyStyle returns the style for a currency code, which may be empty.
func (l *locale) moneyStyle(code string) numberStyle {
	code = strings.TrimSpace(code)
	if code == "" || len(code) > maxCodeLength {
		return numberStyle{numberPattern: &l.number, minDecimals: 2, maxDecimals: maxDecimals}
	}
	c, ok := l.Currency(strings.ToUpper(code))
	if !ok || isMinorUnit(code) {
		return numberStyle{
			numberPattern: &l.money, minDecimals: 2, maxDecimals: maxDecimals,
			symbol: code, spaceAsPrefix: true, spaceAsSuffix: true,
		}
	}
	style := fixedStyle(&l.money, c.Digits)
	if c.Pattern != "" || c.Decimal != "" {
		own := compileMoney(cmp.Or(c.Pattern, l.numbers.MoneyPattern), l.numbers)
		own.decimal = cmp.Or(c.Decimal, own.decimal)
		style.numberPattern = &own
	}
	first, _ := utf8.DecodeRuneInString(c.Symbol)
	last, _ := utf8.DecodeLastRuneInString(c.Symbol)
	style.symbol, style.spaceAsPrefix, style.spaceAsSuffix = c.Symbol, needsSpace(last), needsSpace(first)
	return style
}

// isMinorUnit reports whether a code has two capitals and a small letter. That is
// how markets write a hundredth of a currency: GBp is pence, not pounds.
func isMinorUnit(code string) bool {
	return len(code) == 3 && unicode.IsUpper(rune(code[0])) && unicode.IsUpper(rune(code[1])) && unicode.IsLower(rune(code[2]))
}

func needsSpace(r rune) bool { return !unicode.IsSymbol(r) && !unicode.Is(unicode.Z, r) }

// append writes a JSON number, and returns the sign that it was given. A
// positive number gets one only if signed is set, and zero never does.
func (s *numberStyle) append(out []byte, literal string, signed bool) ([]byte, sign) {
	var buf [40]byte
	n := parseNumber(buf[:], literal)
	if s.roundsToZero || !n.roundsToZero(s.maxDecimals) || n.roundsToZero(maxDigits) {
		n = n.rounded(s.minDecimals, s.maxDecimals)
	} else {
		sent := min(n.decimals(), maxDigits)
		n = n.rounded(sent, sent)
	}
	sign := noSign
	if n.negative {
		sign = minusSign
	} else if signed && !allZero(n.digits) {
		sign = plusSign
	}

	prefix, suffix := &s.prefix[sign], &s.suffix[sign]
	out = prefix.append(out, s.symbol)
	if s.spaceAsPrefix && prefix.hasSymbol && prefix.after == "" {
		out = append(out, currencySpace...)
	}
	out = s.appendGrouped(out, n.digits[:n.point])
	if n.decimals() > 0 {
		out = appendDigits(append(out, s.decimal...), n.digits[n.point:], s.zero)
	}
	if s.spaceAsSuffix && suffix.hasSymbol && suffix.before == "" {
		out = append(out, currencySpace...)
	}
	return suffix.append(out, s.symbol), sign
}

func (a *affix) append(out []byte, symbol string) []byte {
	if a.before != "" {
		out = append(out, a.before...)
	}
	if a.hasSymbol {
		out = append(append(out, symbol...), a.after...)
	}
	return out
}

func (p *numberPattern) appendGrouped(out, whole []byte) []byte {
	if len(whole) >= p.primary+p.minGrouping {
		size := (len(whole)-p.primary-1)%p.secondary + 1
		for ; len(whole) > p.primary; size = p.secondary {
			out = append(appendDigits(out, whole[:size], p.zero), p.group...)
			whole = whole[size:]
		}
	}
	return appendDigits(out, whole, p.zero)
}

// appendDigits writes ASCII digits in the script whose zero is given.
func appendDigits(out, digits []byte, zero rune) []byte {
	if zero == '0' {
		return append(out, digits...)
	}
	for _, c := range digits {
		out = utf8.AppendRune(out, zero+rune(c-'0'))
	}
	return out
}
