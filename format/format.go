// Package format shows an answer's blocks to one viewer: as a view model for a
// front end, or as HTML, Markdown, text for a terminal, or CSV. The sub-package
// markdown turns the answer's own text into HTML.
//
// Numbers, money and times are written as a browser's Intl writes them, from
// CLDR 48 data. Dates are always Gregorian, and docs/blocks.md lists a few smaller
// differences. Amounts are rounded on their decimal digits, never through a float.
// The package links no network code and does no work at start-up.
package format

import (
	"strings"
	"time"

	"golang.org/x/text/language"

	"github.com/aichat/aichat/blocks"
	"github.com/aichat/aichat/format/internal/cldr"
)

// Options describe the viewer. The zero value is ready to use.
type Options struct {
	// Currency is the code of the viewer's account currency. It applies to
	// money that names none, except in rows about other people's accounts.
	// Without it such money is shown as a plain number.
	Currency string

	// Location is the viewer's time zone. Nil means UTC, because the zone of
	// the machine says nothing about the viewer's.
	Location *time.Location

	// PriceDigits looks up an instrument's decimals for a row that has a
	// "symbol" but no "digits".
	PriceDigits func(symbol string) (digits int, ok bool)

	// Signed reports whether a money field is a gain or loss, which gets a
	// plus sign and a tone. Nil means [IsProfit].
	Signed func(blocks.Field) bool

	// Translations replace the built-in ones. Their keys are the blocks'
	// titleKey and labelKey values, and those of our own words: format.yes,
	// format.no, format.enabled, format.disabled, format.tradeType.N,
	// format.tradeState.N, format.value, format.points, format.empty,
	// format.malformed, and format.truncated with the placeholders {shown} and
	// {total}. The map must not change afterwards.
	Translations map[string]string

	// Width is the number of terminal columns that [Formatter.WriteText] may
	// fill. Zero means no limit.
	Width int

	// Color lets [Formatter.WriteText] use ANSI colours.
	Color bool
}

// A Formatter formats blocks for one viewer. It is cheap to make, and safe for
// concurrent use if the functions in its options are.
type Formatter struct {
	locale       *locale
	opts         Options
	accountStyle numberStyle // for money in opts.Currency
}

// New returns a formatter for the locale nearest to tag: an unknown region
// falls back to its language, and an unknown language to English. The
// extension -u-nu-latn selects the digits 0 to 9 in any locale.
func New(tag language.Tag, opts Options) *Formatter {
	if opts.Location == nil {
		opts.Location = time.UTC
	}
	if opts.Signed == nil {
		opts.Signed = IsProfit
	}
	l := loadLocale(tag)
	return &Formatter{l, opts, l.moneyStyle(opts.Currency)}
}

// maxAcceptLanguage is far above what a browser sends.
const maxAcceptLanguage = 1024

// AcceptLanguage returns the most preferred language of an Accept-Language
// header that there is locale data for, passing over malformed entries. It
// returns English if there is none, or if the header is over 1,024 bytes long.
func AcceptLanguage(header string) language.Tag {
	if len(header) > maxAcceptLanguage {
		return language.English
	}
	best, bestWeight := language.English, float32(0)
	// Each entry is parsed alone, because one unknown subtag would fail the whole header.
	for entry := range strings.SplitSeq(header, ",") {
		tags, weights, err := language.ParseAcceptLanguage(entry)
		if err != nil || len(tags) == 0 || weights[0] <= bestWeight {
			continue
		}
		if _, ok := cldr.Match(tags[0]); ok {
			best, bestWeight = tags[0], weights[0]
		}
	}
	return best
}

// Locale returns the locale that the formatter uses, which may be a fallback for
// the one that was asked for. It suits a page's lang attribute.
func (f *Formatter) Locale() language.Tag { return language.Make(f.locale.ID) }

// A Direction is the direction of a script, as a value for HTML's dir attribute.
type Direction string

// The directions of text.
const (
	LeftToRight Direction = "ltr"
	RightToLeft Direction = "rtl"
)

// Direction returns the direction of the locale's script.
func (f *Formatter) Direction() Direction {
	if f.locale.RightToLeft {
		return RightToLeft
	}
	return LeftToRight
}

// IsProfit reports whether a field holds profit and loss, by its key (profit,
// net_profit, cumulative) or its label key. It is the default for
// [Options.Signed].
func IsProfit(field blocks.Field) bool {
	return field.Key == "profit" || field.Key == "net_profit" || field.Key == "cumulative" ||
		field.LabelKey == "ai.columns.profit" || field.LabelKey == "ai.series.cumulativePnl"
}

// Value formats one value as it would be shown in a metric with this field. A
// price keeps the decimals that were sent; to give them, use [Formatter.Price].
func (f *Formatter) Value(field blocks.Field, v blocks.Value) string {
	s := sheet{
		f: f, columns: make([]column, 1), items: []blocks.Metric{{Value: v}},
		currencyIndex: -1, accountCurrency: f.opts.Currency,
	}
	s.columns[0].init(f, &field)
	return s.cell(0, 0).Text
}

// Price formats one price with its instrument's decimals. If digits is not
// between 0 and 20, the price keeps the decimals that were sent.
func (f *Formatter) Price(v blocks.Value, digits int) string {
	field := blocks.Field{Format: blocks.FormatPrice}
	if !validDigits(int64(digits)) {
		return f.Value(field, v)
	}
	var c column
	c.init(f, &field)
	c.setPrecision(precision{int8(digits), true})
	text, _ := c.append(make([]byte, 0, 64), v)
	return string(text)
}
