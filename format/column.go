package format

import (
	"cmp"

	"github.com/aichat/aichat/blocks"
)

// A column formats the values of one field. It is not safe to share.
type column struct {
	f        *Formatter
	format   blocks.Format
	currency string // the field's own
	signed   bool

	style     numberStyle
	styleCode string // for money, the currency that style is for
}

// rowFacts is what a value's row, or failing that the viewer, says about it.
type rowFacts struct {
	currency string
	digits   int // of a price
}

func (f *Formatter) column(field blocks.Field) column {
	c := column{f: f, format: field.Format, currency: field.Currency}
	switch l := f.locale; field.Format {
	case blocks.FormatNumber:
		c.style = numberStyle{numberPattern: &l.number, maxDecimals: maxDecimals}
	case blocks.FormatLots:
		c.style = fixedStyle(&l.number, 2)
	case blocks.FormatPercent:
		c.style = fixedStyle(&l.percent, 2)
	case blocks.FormatMoney:
		c.signed, c.style = f.opts.Signed(field), l.moneyStyle("")
	}
	return c
}

// isNumeric reports whether a format shows its values as figures.
func isNumeric(format blocks.Format) bool {
	switch format {
	case blocks.FormatNumber, blocks.FormatMoney, blocks.FormatPercent, blocks.FormatLots, blocks.FormatPrice, blocks.FormatLogin:
		return true
	}
	return false
}

func isTime(format blocks.Format) bool {
	return format == blocks.FormatTime || format == blocks.FormatDateTime
}

// figure returns v as a JSON number. Unlike for a flag, true is not 1 here.
func figure(v blocks.Value) (string, bool) {
	if v.Kind() == blocks.KindBool {
		return "", false
	}
	return v.Digits()
}

func (c *column) cell(v blocks.Value, facts rowFacts) Cell {
	var buf [64]byte
	text, tone := c.append(buf[:0], v, facts)
	return Cell{string(text), tone}
}

// append writes v in the column's format or, if it does not fit, as it was sent.
func (c *column) append(out []byte, v blocks.Value, facts rowFacts) ([]byte, Tone) {
	if !isNumeric(c.format) && !isTime(c.format) {
		return append(out, cmp.Or(c.f.codeWord(c.format, v), v.String())...), ""
	}
	literal, ok := figure(v)
	if !ok {
		return append(out, v.String()...), ""
	}

	switch l := c.f.locale; c.format {
	case blocks.FormatTime, blocks.FormatDateTime:
		t, ok := instant(literal, c.f.opts.Location)
		switch {
		case !ok:
			return append(out, literal...), ""
		case t.IsZero():
			return out, ""
		case c.format == blocks.FormatTime:
			return l.time.append(out, t), ""
		}
		return l.dateTime.append(out, t), ""
	case blocks.FormatLogin:
		return appendLogin(out, v), ""
	case blocks.FormatPrice:
		c.style = fixedStyle(&l.number, facts.digits)
	case blocks.FormatMoney:
		if code := cmp.Or(c.currency, facts.currency); code != c.styleCode {
			c.style, c.styleCode = l.moneyStyle(code), code
		}
	}

	out, sign := c.style.append(out, literal, c.signed)
	return out, c.tone(sign)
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

// appendLogin writes a whole number in plain digits, and all else as sent.
func appendLogin(out []byte, v blocks.Value) []byte {
	if literal, ok := figure(v); ok {
		var buf [40]byte
		if n := parseNumber(buf[:], literal); allZero(n.digits[n.point:]) {
			return n.rounded(0, 0).appendPlain(out)
		}
	}
	return append(out, v.String()...)
}
