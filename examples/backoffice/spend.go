package main

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"maps"
	"slices"
	"time"

	"golang.org/x/text/language"

	"github.com/aichat/aichat"
	"github.com/aichat/aichat/blocks"
	"github.com/aichat/aichat/format"
)

// exportSpend writes a row for each day, agent and model of the month that
// starts at first, and then a total for each currency. It writes nothing unless
// it has read every row.
func exportSpend(ctx context.Context, client *aichat.Client, first time.Time, out io.Writer) error {
	from, to := first.Format(time.DateOnly), first.AddDate(0, 1, -1).Format(time.DateOnly)
	var rows []aichat.Usage
	totals := map[string]aichat.Usage{}
	for u, err := range client.Audit.AllUsage(ctx, aichat.Where(aichat.Between("day", from, to))) {
		if err != nil {
			return err
		}
		if u.Day < from || u.Day > to {
			return fmt.Errorf("the server sent the day %q when asked for %s to %s", u.Day, from, to)
		}
		rows = append(rows, u)
		sum := totals[u.Currency]
		totals[u.Currency] = aichat.Usage{
			Day: "total", Currency: u.Currency, Cost: sum.Cost.Add(u.Cost), Runs: sum.Runs + u.Runs,
			InputTokens: sum.InputTokens + u.InputTokens, OutputTokens: sum.OutputTokens + u.OutputTokens,
		}
	}
	slices.SortFunc(rows, func(a, b aichat.Usage) int {
		return cmp.Or(cmp.Compare(a.Day, b.Day), cmp.Compare(a.AgentID, b.AgentID), cmp.Compare(a.ModelID, b.ModelID))
	})
	for _, currency := range slices.Sorted(maps.Keys(totals)) {
		rows = append(rows, totals[currency])
	}
	// WriteCSV keeps every digit, and escapes text that a spreadsheet would run.
	return format.New(language.English, format.Options{}).WriteCSV(out, blocks.List{spendTable(rows)})
}

func spendTable(usage []aichat.Usage) *blocks.Table {
	keys := []string{"day", "agent", "model", "runs", "input_tokens", "output_tokens", "cost", "currency"}
	var rows [][]blocks.Value
	for _, u := range usage {
		rows = append(rows, []blocks.Value{
			blocks.Text(u.Day), blocks.Text(u.AgentID), blocks.Text(u.ModelID),
			blocks.Int(u.Runs), blocks.Int(u.InputTokens), blocks.Int(u.OutputTokens), blocks.Number(u.Cost), blocks.Text(u.Currency),
		})
	}
	table := &blocks.Table{Rows: blocks.NewRows(keys, rows...)}
	for _, key := range keys {
		table.Columns = append(table.Columns, blocks.Field{Key: key, Label: key})
	}
	return table
}
