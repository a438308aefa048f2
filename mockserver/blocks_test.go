package mockserver_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/shopspring/decimal"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/aichat/aichat/mockserver"
)

// wireBlock is a block as the module's page shows it, not as package blocks reads it.
type wireBlock struct {
	Type, Source, Title, TitleKey string
	Schema                        int
	Columns, Items, Series        []wireField
	X                             wireField
	Rows, Points                  []wireRow
	Truncated                     *struct{ Shown, Total int }
}

type wireField struct {
	Key, Label, LabelKey, Format, Currency string
	Value                                  decimal.Decimal
}

type wireRow map[string]json.RawMessage

func (r wireRow) number(key string) decimal.Decimal { return decimal.RequireFromString(string(r[key])) }

type wireAnswer struct {
	text   string
	tools  []string
	blocks []wireBlock
}

// answerTo checks that the event, the run and the message have the same blocks.
func answerTo(t *testing.T, s *mockserver.Server, token, text string) (a wireAnswer) {
	p := dialTCP(t, s, token)
	defer p.conn.Close()
	conv := p.create()
	runID := at[string](p.call("AIChatSendMessage", question(conv, text)), "data", "runId")
	sent := json.RawMessage("[]")
	for _, event := range p.drain() {
		a.text += at[string](event, "data", "delta")
		switch at[string](event, "type") {
		case "ai.run.blocks":
			sent = at[json.RawMessage](event, "data", "blocks")
		case "ai.run.tool.completed":
			a.tools = append(a.tools, at[string](event, "data", "tool"))
		}
	}
	run := p.call("AIChatGetRun", `{"runId":"`+runID+`"}`)
	stored := at[[]json.RawMessage](p.call("AIChatGetConversation", `{"limit":1,"conversationId":"`+conv+`"}`), "data", "messages")[0]
	assert.Equal(t, a.text, at[string](run, "data", "content"))
	assert.Equal(t, sent, at[json.RawMessage](run, "data", "blocks"))
	assert.Equal(t, sent, at[json.RawMessage](string(stored), "metadata", "blocks"))

	d := json.NewDecoder(bytes.NewReader(sent))
	d.DisallowUnknownFields()
	require.NoError(t, d.Decode(&a.blocks))
	return a
}

func (a wireAnswer) shape() string {
	parts := slices.Clone(a.tools)
	for _, b := range a.blocks {
		parts = append(parts, b.Type)
	}
	return strings.Join(parts, " ")
}

var questions = []struct{ token, text, shape string }{
	{client, "What is my balance?", "get_account_balance metrics"},
	{client, "Show my open positions", "get_open_trades table"},
	{client2, "Show my open positions", "get_open_trades table"},
	{client, "How did I trade this month?", "get_trades_history table series"},
	{client2, "How did I trade this month?", "get_trades_history table series"},
	{client, "What is my leverage?", "get_account_info"},
	{client, "What is the price of XAUUSD?", "get_symbol"},
	{client, "What is a margin call?", ""},
	{client, "Which accounts are in margin call?", ""},
	{client, "My balance, positions and history", "get_account_balance get_open_trades get_trades_history metrics table table"},
	{manager, "Which accounts are in margin call?", "get_margin_calls table"},
	{manager, "What is a margin call?", ""},
	{manager, "List the trading accounts", "find_accounts table"},
	{manager, "Find customers", "find_customers table"},
	{manager, "Who is on the staff?", "find_managers table"},
	{manager, "List the groups", "list_groups table"},
	{manager, "Show customer 100003", "get_customer"},
	{manager, "Show the contacts of customer 100003", "get_customer_contacts"},
	{manager, "Show the balance of account 100003", "get_account_balance metrics"},
	{manager, "Show the balance of account 7", ""},
}

var formats = strings.Fields("text number money percent lots price time datetime login symbol boolean enabled tradeType tradeState")

func TestBlocksFollowTheModulesRules(t *testing.T) {
	captions := strings.Fields(strings.ReplaceAll(string(ok(os.ReadFile("../format/words/en.txt"))), " ", "_"))
	for seed, maxRows := range []int{50, 50, 50, 2} {
		bubble(t, mockserver.Options{Seed: uint64(seed), Limits: mockserver.Limits{MaxBlockRows: maxRows}}, func(t *testing.T, s *mockserver.Server) {
			tools, truncated := map[string]bool{}, 0
			for _, q := range questions {
				a := answerTo(t, s, q.token, q.text)
				require.Equal(t, q.shape, a.shape(), q.text)
				assert.NotRegexp(t, `[<>|]|^$`, a.text)
				for _, tool := range a.tools {
					tools[tool] = true
				}
				for _, b := range a.blocks {
					assert.Contains(t, a.tools, b.Source)
					checkBlock(t, b, maxRows, captions)
					if b.Truncated != nil {
						truncated++
						assert.Contains(t, a.text, fmt.Sprint(b.Truncated.Total, " "), "the text has the whole count")
					}
				}
			}
			assert.Len(t, tools, 12)
			assert.GreaterOrEqual(t, truncated, 6)
		})
	}
	bubble(t, mockserver.Options{Limits: mockserver.Limits{MaxBlockRows: 1}}, func(t *testing.T, s *mockserver.Server) {
		assert.Equal(t, "get_trades_history table", answerTo(t, s, client, "My history").shape(), "no series of one point")
	})
}

func checkBlock(t *testing.T, b wireBlock, maxRows int, captions []string) {
	assert.Equal(t, 1, b.Schema)
	assert.Contains(t, captions, strings.ReplaceAll(b.TitleKey+"="+b.Title, " ", "_"))
	fields, rows := slices.Concat(b.Columns, b.Items, b.Series), slices.Concat(b.Rows, b.Points)
	if b.Type == "series" {
		fields = append(fields, b.X)
	}
	for _, f := range fields {
		assert.Contains(t, formats, f.Format)
		assert.Contains(t, captions, strings.ReplaceAll(f.LabelKey+"="+f.Label, " ", "_"))
		assert.Equal(t, f.Format == "money" && b.Type == "metrics", f.Currency != "", "the currency of %s", f.Key)
	}
	for _, row := range rows {
		assert.Equal(t, b.Source == "find_accounts" || b.Source == "list_groups", row["currency"] != nil, b.Source)
		if b.Source == "find_customers" {
			assert.Regexp(t, `^[0-3] [12]$`, fmt.Sprintf("%s %s", row["status"], row["kyc_status"]))
		}
	}
	for _, c := range b.Columns {
		assert.True(t, slices.ContainsFunc(rows, func(r wireRow) bool { return r[c.Key] != nil }), "%s is empty in every row", c.Key)
	}
	assert.LessOrEqual(t, len(rows), maxRows)
	if b.Truncated != nil {
		assert.Equal(t, []int{maxRows, maxRows}, []int{b.Truncated.Shown, len(rows)})
		assert.Greater(t, b.Truncated.Total, maxRows)
	}
	for i, point := range b.Points {
		assert.ElementsMatch(t, []string{b.X.Key, b.Series[0].Key}, slices.Collect(maps.Keys(point)))
		assert.True(t, i == 0 || point.number(b.X.Key).GreaterThan(b.Points[i-1].number(b.X.Key)))
	}
}

func TestFiguresAddUpAndAgreeWithTheText(t *testing.T) {
	for seed := range uint64(5) {
		bubble(t, mockserver.Options{Seed: seed, Limits: mockserver.Limits{MaxBlockRows: 500, MaxBlocks: 4}}, func(t *testing.T, s *mockserver.Server) {
			for token, currency := range map[string]string{client: "USD", client2: "EUR"} {
				a := answerTo(t, s, token, "My balance, positions and history")
				state, open, deals, chart := map[string]decimal.Decimal{}, a.blocks[1], a.blocks[2], a.blocks[3]
				for _, item := range a.blocks[0].Items {
					state[item.Key] = item.Value
				}
				said := func(amount decimal.Decimal) string { return amount.StringFixed(2) + " " + currency }
				floating := state["equity"].Sub(state["balance"]).Sub(state["credit"])
				assert.Equal(t, state["equity"].Sub(state["margin"]).String(), state["margin_free"].String())
				assert.Equal(t, state["equity"].Shift(2).DivRound(state["margin"], 2).String(), state["margin_level"].String())
				assert.Contains(t, a.text, "a balance of "+said(state["balance"])+" and equity of "+said(state["equity"]))

				var profit, running decimal.Decimal
				for _, row := range open.Rows {
					profit = profit.Add(row.number("profit"))
				}
				assert.Contains(t, a.text, fmt.Sprintf("%d open positions. Their P&L adds up to %s, or %s after", len(open.Rows), said(profit), said(floating)))
				require.Len(t, chart.Points, len(deals.Rows))
				for i, row := range deals.Rows {
					running = running.Add(row.number("profit"))
					assert.Equal(t, running.String(), string(chart.Points[i]["cumulative"]))
					move := row.number("close_price").Sub(row.number("open_price"))
					assert.GreaterOrEqual(t, move.Sign()*(1-2*int(row.number("cmd").IntPart()))*row.number("profit").Sign(), 0)
				}
				assert.Contains(t, a.text, fmt.Sprintf("%d deals in September 2026. Their P&L adds up to %s,", len(deals.Rows), said(running)))
			}

			calls := answerTo(t, s, manager, "Which accounts are in margin call?")
			assert.Contains(t, calls.text, fmt.Sprint(len(calls.blocks[0].Rows), " accounts"))
			for _, row := range calls.blocks[0].Rows {
				assert.True(t, row.number("equity").LessThan(row.number("margin")))
			}
		})
	}
}

func TestTheSameSeedGivesTheSameAnswers(t *testing.T) {
	answers := func(seed uint64, days int, backward bool) (all []wireAnswer) {
		bubble(t, mockserver.Options{Seed: seed}, func(t *testing.T, s *mockserver.Server) {
			time.Sleep(time.Duration(days) * 24 * time.Hour)
			all = make([]wireAnswer, len(questions))
			for i := range questions {
				if backward {
					i = len(questions) - 1 - i
				}
				all[i] = answerTo(t, s, questions[i].token, questions[i].text)
			}
		})
		return all
	}
	want := answers(7, 0, false)
	assert.Equal(t, want, answers(7, 45, true), "on another day, in another order")
	assert.NotEqual(t, want[0], answers(8, 0, false)[0])
}
