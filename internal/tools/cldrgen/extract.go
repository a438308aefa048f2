package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// supplemental is the data that belongs to no one locale.
type supplemental struct {
	source
	likely     map[string]string
	currencies []string
}

// retired are the codes that Intl.supportedValuesOf("currency") lists besides
// those that are legal tender somewhere.
var retired = []string{"ANG", "BGN", "CUC", "HRK", "SLL", "SVC", "XDR", "XSU", "ZWL"}

func newSupplemental(src source) *supplemental {
	type use struct {
		To     string `json:"_to"`
		Tender string `json:"_tender"`
	}
	codes := slices.Clone(retired)
	for _, history := range read[map[string][]map[string]use](src, "supplemental/currencyData.json", "supplemental", "currencyData", "region") {
		for _, entry := range history {
			for code, use := range entry {
				if use.To == "" && use.Tender != "false" {
					codes = append(codes, code)
				}
			}
		}
	}
	slices.Sort(codes)
	return &supplemental{
		source:     src,
		likely:     read[map[string]string](src, "supplemental/likelySubtags.json", "supplemental", "likelySubtags"),
		currencies: slices.Compact(codes),
	}
}

// localeIDs lists the locales that CLDR gives a coverage level, and the others
// that at least name their months. The rest hold little but placeholders.
func (s *supplemental) localeIDs() []string {
	coverage := read[map[string]string](s.source, "coverageLevels.json", "effectiveCoverageLevels")
	ids := read[[]string](s.source, "availableLocales.json", "availableLocales", "full")
	slices.Sort(ids)
	return slices.DeleteFunc(ids, func(id string) bool {
		return id == "und" || coverage[id] == "" && s.calendar(id).Months.Format.Abbreviated["1"] == "M01"
	})
}

var idParts = regexp.MustCompile(`^([a-z]+)(?:-([A-Z][a-z]{3}))?(?:-([A-Z]{2}|\d{3}))?`)

func split(id string) (base, script, region string) {
	m := idParts.FindStringSubmatch(id)
	return m[1], m[2], m[3]
}

// script returns the script that a locale names or implies.
func (s *supplemental) script(id string) string {
	base, script, region := split(id)
	if script == "" {
		_, script, _ = split(cmp.Or(s.likely[base+"-"+region], s.likely[base]))
	}
	return script
}

// aliases maps a language and region to the locale that also names their
// likely script: zh-HK to zh-Hant-HK, zh-TW to zh-Hant.
func (s *supplemental) aliases(ids []string) map[string]string {
	aliases := map[string]string{}
	for _, id := range slices.Concat(ids, slices.Collect(maps.Keys(s.likely))) {
		base, _, region := split(id)
		short := base + "-" + region
		if region == "" || !slices.Contains(ids, base) || slices.Contains(ids, short) {
			continue
		}
		withScript := base + "-" + s.script(short)
		for _, target := range []string{withScript, withScript + "-" + region} {
			if slices.Contains(ids, target) {
				aliases[short] = target
			}
		}
	}
	return aliases
}

// numbers returns the fields of a cldr.Numbers in a locale's default numbering
// system, and in the Latin one.
func (s *supplemental) numbers(id string) (native, latin string) {
	data := read[map[string]json.RawMessage](s.source, "main/"+id+"/numbers.json", "main", id, "numbers")
	fields := func(system string) string {
		digits := []rune(read[string](s.source, "supplemental/numberingSystems.json", "supplemental", "numberingSystems", system, "_digits"))
		if digits[9] != digits[0]+9 {
			panic("the digits of " + system + " are not consecutive")
		}
		pattern := func(kind string) string {
			return decode[struct{ Standard string }](data[kind+"Formats-numberSystem-"+system]).Standard
		}
		sym := decode[map[string]string](data["symbols-numberSystem-"+system])
		return fmt.Sprintf("%q, %s, %s", digits[0], decode[string](data["minimumGroupingDigits"]), quote(
			sym["decimal"], sym["group"],
			cmp.Or(sym["currencyDecimal"], sym["decimal"]), cmp.Or(sym["currencyGroup"], sym["group"]),
			sym["plusSign"], sym["minusSign"], sym["percentSign"],
			pattern("decimal"), pattern("percent"), pattern("currency")))
	}
	return fields(decode[string](data["defaultNumberingSystem"])), fields("latn")
}

type currency struct{ Symbol, Pattern, Decimal, Group string }

func (s *supplemental) localCurrencies(id string) map[string]currency {
	return read[map[string]currency](s.source, "main/"+id+"/currencies.json", "main", id, "numbers", "currencies")
}

// symbols lists the symbols in own that differ from those in inherited.
func (s *supplemental) symbols(own, inherited map[string]currency) string {
	var list strings.Builder
	for _, code := range s.currencies {
		if symbol := cmp.Or(own[code].Symbol, code); symbol != cmp.Or(inherited[code].Symbol, code) {
			list.WriteString("|" + code + symbol)
		}
	}
	return list.String()
}

// overrides returns the expression for a locale's []cldr.override.
func (s *supplemental) overrides(own map[string]currency) string {
	var list []string
	for _, code := range s.currencies {
		c := own[code]
		if c.Group != "" {
			panic("no support for the group separator of " + code)
		}
		if c.Pattern != "" || c.Decimal != "" {
			list = append(list, "{"+quote(code, c.Pattern, c.Decimal)+"}")
		}
	}
	if list == nil {
		return "nil"
	}
	return "[]override{" + strings.Join(list, ", ") + "}"
}

type calendar struct {
	Months, DayPeriods struct {
		Format struct{ Abbreviated map[string]string }
	}
	DateFormats, TimeFormats struct{ Medium string }
	AtTime                   struct {
		Standard struct{ Medium string }
	} `json:"dateTimeFormats-atTime"`
}

func (s *supplemental) calendar(id string) calendar {
	return read[calendar](s.source, "main/"+id+"/ca-gregorian.json", "main", id, "dates", "calendars", "gregorian")
}

var (
	quotedText = regexp.MustCompile(`'[^']*'`)
	// knownFields are the pattern fields that package format can write.
	knownFields = regexp.MustCompile(`^(y|M{1,3}|d{1,2}|h{1,2}|H{1,2}|m{1,2}|s{1,2}|a|B)$`)
	letters     = regexp.MustCompile(`y+|M+|d+|h+|H+|m+|s+|a+|B+|[A-Za-z]`)
)

// dates returns the fields of a cldr.Dates.
func (s *supplemental) dates(id string) string {
	cal := s.calendar(id)
	clock := cal.TimeFormats.Medium
	both := strings.NewReplacer("{0}", clock, "{1}", cal.DateFormats.Medium).Replace(cal.AtTime.Standard.Medium)

	var months, periods []string
	names := cal.DayPeriods.Format.Abbreviated
	for _, field := range letters.FindAllString(quotedText.ReplaceAllString(both, " "), -1) {
		switch {
		case !knownFields.MatchString(field):
			panic("no support for the field " + field + " of " + id)
		case field == "MMM":
			for month := range 12 {
				months = append(months, cal.Months.Format.Abbreviated[strconv.Itoa(month+1)])
			}
		case field == "a":
			periods = []string{names["am"], names["pm"]}
		case field == "B":
			periods = s.flexiblePeriods(id, names)
		}
	}
	// Browsers show a plain space for the narrow no-break space in times.
	plain := strings.NewReplacer("\u202f", " ").Replace
	return quote(plain(clock), plain(both), plain(strings.Join(months, "|")), plain(strings.Join(periods, "|")))
}

// flexiblePeriods names the period of the day that each hour lies in.
func (s *supplemental) flexiblePeriods(id string, names map[string]string) []string {
	type rule struct {
		From   string `json:"_from"`
		Before string `json:"_before"`
	}
	base, _, _ := split(id)
	periods := make([]string, 24)
	for name, r := range read[map[string]rule](s.source, "supplemental/dayPeriods.json", "supplemental", "dayPeriodRuleSet", base) {
		for hour := range periods {
			if at := fmt.Sprintf("%02d:00", hour); r.From <= at && at < r.Before {
				periods[hour] = names[name]
			}
		}
	}
	if slices.Contains(periods, "") {
		panic("an hour has no day period in " + id)
	}
	return periods
}

func quote(texts ...string) string {
	for i, text := range texts {
		texts[i] = strconv.Quote(text)
	}
	return strings.Join(texts, ", ")
}
