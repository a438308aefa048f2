// Package cldr holds the part of Unicode's CLDR that the formatters need.
//
// The table is static data, so it costs nothing until it is read. Its licence
// is in the LICENSE file of this directory.
package cldr

//go:generate go run github.com/aichat/aichat/internal/tools/cldrgen

import (
	"slices"
	"strings"

	"golang.org/x/text/language"
)

// A Locale is one CLDR locale, with inheritance resolved.
type Locale struct {
	ID          string
	RightToLeft bool
	Numbers     *Numbers // in the locale's default numbering system
	Latin       *Numbers // with the digits 0 to 9
	Dates       *Dates
	symbols     string // the currency symbols that differ from defaultSymbols, as in "|USD$|EUR€"
	overrides   []override
}

// Numbers has the symbols and patterns of one numbering system in a locale.
type Numbers struct {
	Zero                     rune // the other digits follow it in Unicode
	MinGrouping              int8
	Decimal, Group           string
	MoneyDecimal, MoneyGroup string
	Plus, Minus, Percent     string
	NumberPattern            string
	PercentPattern           string
	MoneyPattern             string
}

// Dates has the medium patterns of the Gregorian calendar and the names in them.
type Dates struct {
	Time, DateTime string
	Months         string // twelve abbreviations joined by "|", if a pattern shows them
	Periods        string // AM and PM, or the name of each hour's period of the day, joined by "|"
}

// An override is a locale's special pattern or decimal mark for one currency.
type override struct{ code, pattern, decimal string }

// A Currency is how a locale writes amounts in one currency.
type Currency struct {
	Symbol           string
	Digits           int
	Pattern, Decimal string // empty where the locale's own apply
}

type currencyDigits struct {
	code   string
	digits int8
}

type alias struct{ id, target string }

// Count is the number of locales.
const Count = len(locales)

// At returns the locale with the given index, which is below Count.
func At(index int) *Locale { return &locales[index] }

// Match returns the index of the locale nearest to tag, and whether the table
// has the tag's language. If it does not, the index is that of English.
func Match(tag language.Tag) (index int, ok bool) {
	if index, ok := find(tag.String()); ok {
		return index, true
	}
	tag, _ = language.All.Canonicalize(tag) // never fails for a parsed tag
	b, s, r := tag.Raw()
	base, script, region := b.String(), s.String(), r.String()
	for _, id := range [...]string{base + "-" + script + "-" + region, base + "-" + script, base + "-" + region, base} {
		if index, ok := find(id); ok {
			return index, true
		}
	}
	index, _ = find("en")
	return index, false
}

func find(id string) (int, bool) {
	if i, ok := slices.BinarySearchFunc(aliases[:], id, func(a alias, id string) int { return strings.Compare(a.id, id) }); ok {
		id = aliases[i].target
	}
	return slices.BinarySearchFunc(locales[:], id, func(l Locale, id string) int { return strings.Compare(l.ID, id) })
}

// Currency describes the currency with the given upper-case code, if it is
// one that ECMAScript's Intl lists.
func (l *Locale) Currency(code string) (Currency, bool) {
	i, ok := slices.BinarySearchFunc(currencies[:], code, func(c currencyDigits, code string) int { return strings.Compare(c.code, code) })
	if !ok {
		return Currency{}, false
	}
	c := Currency{Symbol: currencies[i].code, Digits: int(currencies[i].digits)}
	for _, symbols := range [...]string{l.symbols, defaultSymbols} {
		if _, rest, ok := strings.Cut(symbols, "|"+code); ok {
			c.Symbol, _, _ = strings.Cut(rest, "|")
			break
		}
	}
	for _, o := range l.overrides {
		if o.code == code {
			c.Pattern, c.Decimal = o.pattern, o.decimal
		}
	}
	return c, true
}
