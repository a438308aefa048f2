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

// A numberPattern is a compiled CLDR pattern such as "¤#,##0.00;¤-#,##0.00".
type numberPattern struct {
	prefix, suffix     [3]string // by sign; ¤ stands for the currency symbol
	primary, secondary int       // digits in the last group, and in the others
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
		expand := strings.NewReplacer("-", form.symbol, "%", n.Percent)
		p.prefix[s], p.suffix[s] = expand.Replace(prefix), expand.Replace(suffix)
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

	symbol       string // of the currency; it is already in the pattern's prefix or suffix
	symbolAsSent bool   // it is a code that CLDR does not know
}

// fixedStyle always rounds to the given decimals.
func fixedStyle(p *numberPattern, decimals int) numberStyle {
	return numberStyle{numberPattern: p, minDecimals: decimals, maxDecimals: decimals, roundsToZero: true}
}

// moneyStyle returns the style for a currency code, which may be empty.
func (l *locale) moneyStyle(code string) numberStyle {
	if style, ok := l.moneyStyles.Load(code); ok {
		return *style.(*numberStyle)
	}
	code = strings.TrimSpace(code)
	if code == "" || len(code) > maxCodeLength {
		return numberStyle{numberPattern: &l.number, minDecimals: 2, maxDecimals: maxDecimals}
	}
	upper := strings.ToUpper(code)
	c, ok := l.Currency(upper)
	if !ok || isMinorUnit(code) {
		return numberStyle{
			numberPattern: l.money.withSymbol(code, true, true), minDecimals: 2, maxDecimals: maxDecimals,
			symbol: code, symbolAsSent: true,
		}
	}

	pattern := l.money
	if c.Pattern != "" {
		pattern = compileMoney(c.Pattern, l.numbers)
	}
	pattern.decimal = cmp.Or(c.Decimal, pattern.decimal)
	first, _ := utf8.DecodeRuneInString(c.Symbol)
	last, _ := utf8.DecodeLastRuneInString(c.Symbol)
	style := fixedStyle(pattern.withSymbol(c.Symbol, needsSpace(first), needsSpace(last)), c.Digits)
	style.symbol = c.Symbol
	l.moneyStyles.Store(strings.Clone(upper), &style)
	return style
}

// withSymbol puts a currency symbol into the pattern. The flags say on which side
// the symbol needs a space, if a digit would touch it there.
func (p numberPattern) withSymbol(symbol string, spaceBefore, spaceAfter bool) *numberPattern {
	for sign := range p.prefix {
		prefix, suffix := p.prefix[sign], p.suffix[sign]
		if spaceAfter && strings.HasSuffix(prefix, "¤") {
			prefix += currencySpace
		}
		if spaceBefore && strings.HasPrefix(suffix, "¤") {
			suffix = currencySpace + suffix
		}
		p.prefix[sign], p.suffix[sign] = strings.Replace(prefix, "¤", symbol, 1), strings.Replace(suffix, "¤", symbol, 1)
	}
	return &p
}

// isMinorUnit reports whether a code has two capitals and a small letter. That is
// how markets write a hundredth of a currency: GBp is pence, not pounds.
func isMinorUnit(code string) bool {
	return len(code) == 3 && unicode.IsUpper(rune(code[0])) && unicode.IsUpper(rune(code[1])) && unicode.IsLower(rune(code[2]))
}

func needsSpace(r rune) bool { return !unicode.IsSymbol(r) && !unicode.Is(unicode.Z, r) }

// round returns the digits to show, and how many decimals to pad them to.
func (s *numberStyle) round(sent decimal) (shown decimal, decimals int) {
	shown = sent.rounded(s.maxDecimals)
	if !s.roundsToZero && shown.isZero() {
		if small := sent.rounded(maxDigits); !small.isZero() {
			return small, len(small.fraction)
		}
	}
	for len(shown.fraction) > s.minDecimals && shown.fraction[len(shown.fraction)-1] == '0' {
		shown.fraction = shown.fraction[:len(shown.fraction)-1]
	}
	return shown, max(len(shown.fraction), s.minDecimals)
}

// append writes a JSON number, and returns the sign that it was given. A
// positive number gets one only if signed is set, and zero never does.
func (s *numberStyle) append(out []byte, literal string, signed bool) ([]byte, sign) {
	d, negative := parseDecimal(literal)
	d, decimals := s.round(d)
	sign := noSign
	switch {
	case d.isZero():
	case negative:
		sign = minusSign
	case signed:
		sign = plusSign
	}

	out = appendShort(out, s.prefix[sign])
	whole := d.whole
	if len(whole) >= s.primary+s.minGrouping {
		size := len(whole) - s.primary // of the first group
		for size > s.secondary {
			size -= s.secondary
		}
		for ; len(whole) > s.primary; size = s.secondary {
			out = appendShort(appendDigits(out, whole[:size], s.zero), s.group)
			whole = whole[size:]
		}
	}
	out = appendDigits(out, whole, s.zero)
	if decimals > 0 {
		out = appendDigits(appendShort(out, s.decimal), d.fraction, s.zero)
		for range decimals - len(d.fraction) {
			out = utf8.AppendRune(out, s.zero)
		}
	}
	return appendShort(out, s.suffix[sign]), sign
}

// appendShort is faster than append for the one to three bytes of a sign or a separator.
func appendShort(out []byte, text string) []byte {
	for i := range len(text) {
		out = append(out, text[i])
	}
	return out
}

// appendDigits writes ASCII digits in the script whose zero is given.
func appendDigits(out []byte, digits string, zero rune) []byte {
	for i := range len(digits) {
		if zero == '0' {
			out = append(out, digits[i])
		} else {
			out = utf8.AppendRune(out, zero+rune(digits[i]-'0'))
		}
	}
	return out
}
