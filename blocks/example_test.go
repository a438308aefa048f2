package blocks_test

import (
	"fmt"
	"log"

	"github.com/aichat/aichat/blocks"
)

func ExampleDecode() {
	list, err := blocks.Decode([]byte(`[
		{"type":"heatmap","schema":1},
		{"type":"table","schema":1,"title":"Open positions",
		 "columns":[{"key":"symbol","format":"symbol"},{"key":"profit","format":"money"}],
		 "rows":[{"symbol":"EURUSD","profit":-18.4},{"symbol":"XAUUSD","profit":62.3}]}]`))
	if err != nil {
		log.Fatal(err)
	}
	for _, block := range list {
		if table, ok := block.(*blocks.Table); ok {
			for i := range table.Rows.Len() {
				profit, _ := table.Rows.Get(i, "profit").Decimal()
				fmt.Println(table.Rows.Get(i, "symbol"), profit.StringFixed(2))
			}
		}
	}
	fmt.Println("skipped:", list.Skipped()[0].Type)
	// Output:
	// EURUSD -18.40
	// XAUUSD 62.30
	// skipped: heatmap
}
