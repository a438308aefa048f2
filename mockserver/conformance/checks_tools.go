package conformance

import (
	"slices"
	"strings"

	"github.com/shopspring/decimal"
)

// A tool describes one of the module's tools: the types of block that it gives,
// whether it reads other accounts, and the platform's names for its fields.
type tool struct {
	gives       []string
	forManagers bool
	fields      string
}

const (
	tradeFields  = "order login symbol digits cmd state volume open_time open_price sl tp close_time close_price commission storage profit comment"
	marginFields = "login balance credit equity margin margin_free margin_level"
)

var table = []string{"table"}

var tools = map[string]tool{
	"get_account_balance": {[]string{"metrics"}, false, marginFields},
	"get_open_trades":     {table, false, tradeFields},
	"get_trades_history":  {[]string{"table", "series"}, false, tradeFields + " cumulative"},
	"get_margin_calls":    {table, true, marginFields},
	"find_accounts":       {table, true, "login name group currency enable leverage regdate balance equity online"},
	"find_customers":      {table, true, "customer_id full_name email status kyc_status created_time"},
	"find_managers":       {table, true, "id name email admin enable"},
	"list_groups":         {table, true, "group currency enable default_leverage margin_call margin_stopout"},

	"get_customer": {}, "get_customer_contacts": {}, "get_account_info": {}, "get_symbol": {},
}

func (s *session) blocksOfKnownTools() []block {
	known := filter(s.blocks(), func(b block) bool { _, ok := tools[b.source]; return ok })
	return nonEmpty(known, "no block came from a documented tool")
}

var blockDataChecks = []check{
	{
		name: "blocks/by-tool", grade: Documented,
		rule:    "Each documented tool gives its documented types of block, and the four that read one card give none.",
		meaning: "Nothing for the SDK. A front end that goes by a block's source may be misled.", fix: fixNothing,
		run: func(s *session) {
			for _, b := range s.blocksOfKnownTools() {
				expect(slices.Contains(tools[b.source].gives, b.kind), "%v", b)
			}
		},
	},
	{
		name: "blocks/from-tools", grade: Documented, after: "events/tool",
		rule:    "A block comes from a tool that its run used, and get_account_balance always gives one.",
		meaning: "A block's figures may be the model's and not the platform's, or an answer lacks its block.", fix: fixOperator,
		run: func(s *session) {
			blocks := s.blocks()
			for _, a := range s.answersWithAllEvents() {
				used := map[string]bool{}
				for _, e := range filter(a.events, is(eventToolStarted, eventToolCompleted)) {
					used[e.data.str("tool")] = true
				}
				for _, b := range filter(blocks, func(b block) bool { return b.answer == a && b.source != "" }) {
					expect(used[b.source], "%v, which no event says was used", b)
				}
				expect(!used["get_account_balance"] || len(a.blocks().list()) > 0, "no block after get_account_balance")
			}
		},
	},
	{
		name: "blocks/scope", grade: Documented,
		rule:    "A client's blocks are about one account, and come from no tool that reads others.",
		meaning: "A client is shown other people's accounts.", fix: "Check that the first token is a client's. If it is, tell the server's operator.",
		run: func(s *session) {
			for _, b := range nonEmpty(filter(s.blocks(), func(b block) bool { return b.answer.who == s.client }), "the client got no block") {
				expect(!tools[b.source].forManagers, "%v", b)
				logins := slices.DeleteFunc(column(b.records(), "login"), empty)
				expect(len(slices.CompactFunc(logins, value.equal)) <= 1, "several logins in %v", b)
			}
		},
	},
	{
		name: "blocks/running-total", grade: Assumed, after: "blocks/series-order",
		rule:    `A cumulative result ends at the exact sum of its table's "profit", with or without "commission" and "storage".`,
		meaning: "The chart and the table tell different totals. The SDK shows each as it was sent.", fix: fixOperator,
		run: func(s *session) {
			tables := s.blocks("table")
			judgeEach(s.blocks("series"), func(series block) {
				i := slices.IndexFunc(tables, func(t block) bool { return t.answer == series.answer && t.source == series.source })
				skipUnless(i >= 0 && tables[i].get("truncated").missing() && series.get("truncated").missing(), "no series came with a whole table")
				sum := func(key string) (decimal.Decimal, bool) {
					amounts, ok := numbers(column(tables[i].records(), key))
					return decimal.Sum(decimal.Zero, amounts...), ok
				}
				totals, ok := numbers(column(series.records(), "cumulative"))
				profit, found := sum("profit")
				skipUnless(ok && found && len(totals) > 1, `no series had "cumulative" beside a table with "profit"`)
				commission, _ := sum("commission")
				swap, _ := sum("storage")
				last := totals[len(totals)-1]
				expect(last.Equal(profit) || last.Equal(decimal.Sum(profit, commission, swap)), "another total in %v", series)
			})
		},
	},
	{
		name: "blocks/field-names", grade: Platform, after: "blocks/by-tool",
		rule:    "A documented tool's fields have the platform's names.",
		meaning: `The formatter goes by "profit", "symbol", "digits", "login" and "currency", so a sign, decimals or a currency may be missing.`,
		fix:     fixBlocks,
		run: func(s *session) {
			for _, b := range s.blocksOfKnownTools() {
				known := append(strings.Fields(tools[b.source].fields), "currency", "")
				unknown := filter(b.fields(), func(field value) bool { return !slices.Contains(known, field.str("key")) })
				if len(unknown) > 0 {
					differ("the key %s in %v", unknown[0].get("key").name(), b)
				}
			}
		},
	},
	{
		name: "blocks/trade-codes", grade: Platform,
		rule:    "A tradeType is from 0 to 22, and a tradeState from 0 to 16.",
		meaning: "Such a code is shown as its number, not as a word.", fix: fixBlocks,
		run: func(s *session) {
			seen := false
			s.eachField(func(b block, field value) {
				highest, coded := map[string]int64{"tradeType": 22, "tradeState": 16}[field.str("format")]
				for _, cell := range filter(b.cells(field), isInteger) {
					code, _ := cell.integer()
					seen = seen || coded
					expect(!coded || 0 <= code && code <= highest, "another code under %s in %v", field.get("key").name(), b)
				}
			})
			skipUnless(seen, "no block had a trade")
		},
	},
	{
		name: "blocks/masked-email", grade: Platform,
		rule:    "A customer's email address is masked.",
		meaning: "Whoever sees or stores a manager's answers sees customers' addresses.", fix: fixOperator,
		run: func(s *session) {
			customers := filter(s.blocks("table"), func(b block) bool { return b.source == "find_customers" })
			for _, b := range nonEmpty(customers, "no block listed customers") {
				for _, email := range nonEmpty(slices.DeleteFunc(column(b.records(), "email"), empty), "no block had an email address") {
					expect(strings.ContainsAny(email.text(), "*•…"), "an address in full")
				}
			}
		},
	},
}
