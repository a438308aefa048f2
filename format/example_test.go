package format_test

import (
	"encoding/json"
	"fmt"
	"log"
	"os"
	"strings"

	"github.com/shopspring/decimal"
	"golang.org/x/text/language"

	"github.com/aichat/aichat/blocks"
	"github.com/aichat/aichat/format"
)

func positions() blocks.List {
	list, err := blocks.Decode([]byte(`[{
		"type": "table", "title": "Open positions", "titleKey": "ai.blocks.openPositions",
		"columns": [
			{"key": "symbol", "label": "Symbol", "labelKey": "ai.columns.symbol", "format": "symbol"},
			{"key": "cmd", "label": "Side", "labelKey": "ai.columns.side", "format": "tradeType"},
			{"key": "profit", "label": "P&L", "labelKey": "ai.columns.profit", "format": "money"}],
		"rows": [{"symbol": "EURUSD", "cmd": 0, "profit": -18.4}, {"symbol": "XAUUSD", "cmd": 1, "profit": 1062.3}],
		"truncated": {"shown": 2, "total": 218}}]`))
	if err != nil {
		log.Fatal(err)
	}
	return list
}

func ExampleFormatter_WriteText() {
	f := format.New(language.English, format.Options{Currency: "EUR", Width: 80})
	if err := f.WriteText(os.Stdout, positions()); err != nil {
		log.Fatal(err)
	}
	// Output:
	// Open positions
	// Symbol  Side         P&L
	// ──────  ────  ──────────
	// EURUSD  Buy      -€18.40
	// XAUUSD  Sell  +€1,062.30
	// first 2 of 218
}

func ExampleFormatter_View() {
	f := format.New(format.AcceptLanguage("ja,en;q=0.8"), format.Options{Currency: "USD"})
	table := f.View(positions())[0]
	fmt.Println(f.Locale(), f.Direction(), table.Title)
	if err := json.NewEncoder(os.Stdout).Encode(table.Rows[0]); err != nil {
		log.Fatal(err)
	}
	// Output:
	// ja ltr 保有ポジション
	// [{"text":"EURUSD"},{"text":"買い"},{"text":"-$18.40","tone":"negative"}]
}

func ExampleFormatter_WriteCSV() {
	f := format.New(language.German, format.Options{})
	var file strings.Builder
	if err := f.WriteCSV(&file, positions()); err != nil {
		log.Fatal(err)
	}
	fmt.Print(strings.ReplaceAll(file.String(), "\r\n", "\n"))
	// Output:
	// Symbol;Richtung;GuV
	// EURUSD;Kauf;-18,4
	// XAUUSD;Verkauf;1062,3
	// erste 2 von 218;;
}

func ExampleFormatter_WriteMarkdown() {
	f := format.New(language.English, format.Options{Currency: "EUR"})
	if err := f.WriteMarkdown(os.Stdout, positions()); err != nil {
		log.Fatal(err)
	}
	// Output:
	// **Open positions**
	//
	// | Symbol | Side | P&L |
	// | --- | --- | --: |
	// | EURUSD | Buy | -€18.40 |
	// | XAUUSD | Sell | +€1,062.30 |
	//
	// *first 2 of 218*
}

func ExampleFormatter_Value() {
	f := format.New(language.MustParse("en-IN"), format.Options{})
	amount := blocks.Number(decimal.RequireFromString("12345678.905"))
	fmt.Println(f.Value(blocks.Field{Format: blocks.FormatMoney, Currency: "INR"}, amount))
	fmt.Println(f.Price(amount, 5))
	// Output:
	// ₹1,23,45,678.91
	// 1,23,45,678.90500
}

func ExampleSanitize() {
	fmt.Println(format.Sanitize("Done.\x1b[2J"))
	// Output: Done.�[2J
}
