package format

import (
	"cmp"

	"github.com/aichat/aichat/blocks"
)

// A class groups the formats that are handled alike.
type class uint8

// The values of classTime and later are numbers, and those of classLogin and
// later are also shown as numbers.
const (
	classText class = iota
	classCode       // a number that stands for a word
	classTime
	classLogin
	classNumber
	classMoney
	classPrice
)

// A column formats the values of one field. It is not safe to share.
type column struct {
	Column

	f        *Formatter
	format   blocks.Format
	class    class
	index    int    // of its key in the block's rows, or -1
	currency string // the field's own
	signed   bool

	style     numberStyle
	styleCode string    // for money, the currency that style is for
	words     [4]string // caches the words for the usual codes, 0 to 3
}

func (c *column) init(f *Formatter, field *blocks.Field) {
	*c = column{f: f, format: field.Format, currency: field.Currency}
	switch l := f.locale; field.Format {
	case blocks.FormatBoolean, blocks.FormatEnabled, blocks.FormatTradeType, blocks.FormatTradeState:
		c.class = classCode
	case blocks.FormatTime, blocks.FormatDateTime:
		c.class = classTime
	case blocks.FormatLogin:
		c.class = classLogin
	case blocks.FormatNumber:
		c.class, c.style = classNumber, numberStyle{numberPattern: &l.number, maxDecimals: maxDecimals}
	case blocks.FormatLots:
		c.class, c.style = classNumber, numberStyle{numberPattern: &l.number, minDecimals: 2, maxDecimals: 2}
	case blocks.FormatPercent:
		c.class, c.style = classNumber, fixedStyle(&l.percent, 2)
	case blocks.FormatMoney:
		c.class, c.signed = classMoney, f.opts.Signed(*field)
		c.style, c.styleCode = f.accountStyle, f.opts.Currency
	case blocks.FormatPrice:
		c.class, c.style.numberPattern = classPrice, &l.number
	}
	c.Column = Column{
		Key: field.Key, Label: cmp.Or(f.Caption(field.LabelKey, field.Label), field.Key),
		Align: AlignStart, Monospace: field.Format == blocks.FormatSymbol,
	}
	if c.class >= classLogin {
		c.Align = AlignEnd
	}
}

// setCurrency sets the currency of the amounts that follow.
func (c *column) setCurrency(code string) {
	if code != c.styleCode {
		c.style, c.styleCode = c.f.locale.moneyStyle(code), code
	}
}

// setPrecision sets the decimals of the prices that follow.
func (c *column) setPrecision(p precision) {
	c.style.minDecimals, c.style.maxDecimals, c.style.roundsToZero = int(p.digits), int(p.digits), p.given
}

func isTime(format blocks.Format) bool {
	return format == blocks.FormatTime || format == blocks.FormatDateTime
}

// figure returns v as a JSON number. Unlike for a flag, true is not 1 here.
func figure(v blocks.Value) (string, bool) {
	switch v.Kind() {
	case blocks.KindNumber:
		return v.String(), true
	case blocks.KindString:
		return v.Digits()
	}
	return "", false
}

// append writes v in the column's format or, if it does not fit, as it was sent.
func (c *column) append(out []byte, v blocks.Value) ([]byte, Tone) {
	switch c.class {
	case classText:
		return append(out, v.String()...), ""
	case classCode:
		return append(out, c.word(v)...), ""
	case classLogin:
		return appendLogin(out, v), ""
	}
	literal, ok := figure(v)
	switch {
	case !ok:
		return append(out, v.String()...), ""
	case c.class == classTime:
		return c.appendTime(out, literal), ""
	}
	out, sign := c.style.append(out, literal, c.signed)
	return out, c.tone(sign)
}

// word returns the word for a code, or else the code as it was sent.
func (c *column) word(v blocks.Value) string {
	code := v.String()
	if len(code) != 1 || int(code[0]-'0') >= len(c.words) {
		return cmp.Or(c.f.codeWord(c.format, v), code)
	}
	cached := &c.words[code[0]-'0']
	if *cached == "" {
		*cached = cmp.Or(c.f.codeWord(c.format, v), code)
	}
	return *cached
}

// needsNoEscapes reports whether v, which the column has just formatted, came out
// as only digits and CLDR's text. A test checks that those are safe in JSON and HTML.
func (c *column) needsNoEscapes(v blocks.Value) bool {
	return v.Kind() == blocks.KindNumber && c.class >= classTime && !c.style.symbolAsSent
}

func (c *column) appendTime(out []byte, literal string) []byte {
	seconds, _, ok := unixSeconds(literal)
	switch {
	case !ok:
		return append(out, literal...)
	case seconds == 0: // the platform's "not yet"
		return out
	case c.format == blocks.FormatTime:
		return c.f.locale.time.append(out, seconds, c.f.opts.Location)
	}
	return c.f.locale.dateTime.append(out, seconds, c.f.opts.Location)
}

func (c *column) tone(s sign) Tone {
	switch {
	case c.signed && s == plusSign:
		return TonePositive
	case c.signed && s == minusSign:
		return ToneNegative
	}
	return ""
}

// appendLogin writes a whole number in plain digits, and anything else as it was sent.
func appendLogin(out []byte, v blocks.Value) []byte {
	if literal, ok := figure(v); ok {
		if d, negative := parseDecimal(literal); allZero(d.fraction) {
			if negative && !d.isZero() {
				out = append(out, '-')
			}
			return append(out, d.whole...)
		}
	}
	return append(out, v.String()...)
}
