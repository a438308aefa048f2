package format

import (
	"sync"
	"sync/atomic"

	"golang.org/x/text/language"

	"github.com/aichat/aichat/format/internal/cldr"
)

// A locale is a row of the CLDR table with its patterns compiled.
type locale struct {
	*cldr.Locale
	numbers                *cldr.Numbers
	number, percent, money numberPattern
	time, dateTime         datePattern
	words                  map[string]string // nil if we have no translation

	// moneyStyles caches a *numberStyle by ISO code. Other codes come from the
	// server in any number, so they are not kept.
	moneyStyles sync.Map
}

// compiled caches each locale, once with its own digits and once with Latin ones.
// It is not keyed by tag, because tags come from requests in any number.
var compiled [cldr.Count][2]atomic.Pointer[locale]

func loadLocale(tag language.Tag) *locale {
	index, _ := cldr.Match(tag)
	data := cldr.At(index)
	numbers, slot := data.Numbers, &compiled[index][0]
	if tag.TypeForKey("nu") == "latn" {
		numbers, slot = data.Latin, &compiled[index][1]
	}
	if l := slot.Load(); l != nil {
		return l
	}
	l := &locale{
		Locale:   data,
		numbers:  numbers,
		number:   compileNumber(numbers.NumberPattern, numbers),
		percent:  compileNumber(numbers.PercentPattern, numbers),
		money:    compileMoney(numbers.MoneyPattern, numbers),
		time:     compileDate(data.Dates.Time, data.Dates, numbers.Zero),
		dateTime: compileDate(data.Dates.DateTime, data.Dates, numbers.Zero),
		words:    wordsFor(data.ID),
	}
	slot.Store(l) // goroutines that race here store equal values
	return l
}
