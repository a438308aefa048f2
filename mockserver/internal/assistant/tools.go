package assistant

import (
	"fmt"
	"slices"
	"strings"

	"github.com/shopspring/decimal"

	"github.com/aichat/aichat/blocks"
	"github.com/aichat/aichat/mockserver/internal/book"
)

// A Tool is a way to read the book.
type Tool struct {
	Name, Description string
	ManagerOnly       bool

	// A question calls for the tool if it has one of the keywords and none of the exclusions.
	keywords, exclusions []string
	perAccount           bool
	// read adds the tool's blocks, and returns its text and the rows that it read.
	read func(q toolInput, s *blockBuilder) (text string, rows int)
}

// A toolInput is what a tool is given.
type toolInput struct {
	book    book.Book
	holder  book.Holder // of a perAccount tool
	symbol  book.Symbol
	holders func() []book.Holder
}

const toolSymbol = "get_symbol"

// Tools is the module's twelve tools, in the order in which an answer uses them.
var Tools = []Tool{
	{
		Name: "get_account_balance", Description: "Balance, equity and margin of an account",
		keywords: []string{"balance", "equity", "free margin", "margin level"}, perAccount: true, read: readBalance,
	},
	{
		Name: "get_open_trades", Description: "Open positions of an account",
		keywords: []string{"positions", "open position", "open trade", "open trades"}, exclusions: []string{"closed positions"},
		perAccount: true, read: readOpenTrades,
	},
	{
		Name: "get_trades_history", Description: "Deals that an account closed this month",
		keywords: []string{"history", "closed", "deals", "this month", "did i trade"}, perAccount: true, read: readHistory,
	},
	{
		Name: "get_account_info", Description: "Group, currency and leverage of an account",
		keywords: []string{"my leverage", "account info", "account details", "about my account", "about account"}, perAccount: true, read: readAccount,
	},
	{Name: toolSymbol, Description: "Price and contract of an instrument", read: readSymbol},
	{
		Name: "get_margin_calls", Description: "Accounts in margin call", ManagerOnly: true,
		keywords: []string{"in margin call", "on margin call", "margin calls"}, read: readMarginCalls,
	},
	{
		Name: "find_accounts", Description: "Trading accounts", ManagerOnly: true,
		keywords: []string{"accounts"}, exclusions: []string{"margin call", "margin calls"}, read: readAccounts,
	},
	{Name: "find_customers", Description: "Customers", ManagerOnly: true, keywords: []string{"customers"}, read: readCustomers},
	{Name: "find_managers", Description: "The broker's staff", ManagerOnly: true, keywords: []string{"managers", "staff"}, read: readManagers},
	{Name: "list_groups", Description: "Trading groups", ManagerOnly: true, keywords: []string{"groups"}, read: readGroups},
	{
		Name: "get_customer", Description: "One customer's card", ManagerOnly: true,
		keywords: []string{"customer"}, exclusions: contactKeywords, perAccount: true, read: readCustomer,
	},
	{
		Name: "get_customer_contacts", Description: "One customer's contacts, masked", ManagerOnly: true,
		keywords: contactKeywords, perAccount: true, read: readContacts,
	},
}

var contactKeywords = []string{"contacts", "contact details", "phone number", "email address"}

func money(amount decimal.Decimal, currency string) string {
	return amount.StringFixed(2) + " " + currency
}

func readBalance(q toolInput, s *blockBuilder) (string, int) {
	a := q.book.Account(q.holder)
	addMetrics(s, header("Account state", "accountState"), a.Currency,
		metric("balance", "Balance", "balance", blocks.FormatMoney, a.Balance),
		metric("equity", "Equity", "equity", blocks.FormatMoney, a.Equity),
		metric("credit", "Credit", "credit", blocks.FormatMoney, a.Credit),
		metric("margin", "Margin", "margin", blocks.FormatMoney, a.Margin),
		metric("margin_free", "Free margin", "freeMargin", blocks.FormatMoney, a.FreeMargin()),
		metric("margin_level", "Margin level", "marginLevel", blocks.FormatPercent, a.MarginLevel()))
	return fmt.Sprintf("Account %d has a balance of %s and equity of %s. Open positions tie up %s of margin, which leaves %s free. The margin level is %s%%.",
		a.Login, money(a.Balance, a.Currency), money(a.Equity, a.Currency), money(a.Margin, a.Currency),
		money(a.FreeMargin(), a.Currency), a.MarginLevel().StringFixed(2)), 1
}

func readOpenTrades(q toolInput, s *blockBuilder) (string, int) {
	trades := q.book.Account(q.holder).Open
	addTable(s, header("Open positions", "openPositions"), trades, tradeColumns(false)...)
	return fmt.Sprintf("Account %d has %d open positions. %s", q.holder.Login, len(trades), summarize(trades, q.holder.Currency)), len(trades)
}

func readHistory(q toolInput, s *blockBuilder) (string, int) {
	deals := q.book.History(q.holder)
	addTable(s, header("Closed deals", "closedDeals"), deals, tradeColumns(true)...)

	running := slices.Clone(deals)
	for i := 1; i < len(running); i++ {
		running[i].Profit = running[i].Profit.Add(running[i-1].Profit)
	}
	addSeries(s, header("Cumulative result", "cumulativeResult"), running, closeTimeColumn, column[book.Trade]{
		blocks.Field{Key: "cumulative", Label: "Cumulative P&L", LabelKey: "ai.series.cumulativePnl", Format: blocks.FormatMoney},
		profitColumn.value,
	})
	return fmt.Sprintf("Account %d closed %d deals in %s. %s",
		q.holder.Login, len(deals), book.AsOf.Format("January 2006"), summarize(deals, q.holder.Currency)), len(deals)
}

func summarize(trades []book.Trade, currency string) string {
	var profit, net decimal.Decimal
	for _, t := range trades {
		profit, net = profit.Add(t.Profit), net.Add(t.Net())
	}
	byProfit := func(a, b book.Trade) int { return a.Profit.Cmp(b.Profit) }
	best, worst := slices.MaxFunc(trades, byProfit), slices.MinFunc(trades, byProfit)
	return fmt.Sprintf("Their P&L adds up to %s, or %s after commission and swap. The best is %s at %s, and the worst is %s at %s.",
		money(profit, currency), money(net, currency),
		best.Symbol.Name, money(best.Profit, currency), worst.Symbol.Name, money(worst.Profit, currency))
}

func readAccount(q toolInput, _ *blockBuilder) (string, int) {
	a := q.book.Account(q.holder)
	return fmt.Sprintf("Account %d belongs to %s and was opened on %s. It is in the group %s, is kept in %s, and has a leverage of 1:%d.",
		a.Login, a.Name, a.Registered.Format("2 January 2006"), a.Group.Name, a.Currency, a.Group.Leverage), 1
}

func readSymbol(q toolInput, _ *blockBuilder) (string, int) {
	s := q.symbol
	return fmt.Sprintf("%s is %s. The bid is %s and the ask is %s, a spread of %d points. The contract size is %d.",
		s.Name, s.Description, s.Price(s.Bid).StringFixed(s.Digits), s.Price(s.Bid+s.Spread).StringFixed(s.Digits), s.Spread, s.Contract), 1
}

func each[T any](q toolInput, record func(book.Holder) T) []T {
	var records []T
	for _, h := range q.holders() {
		records = append(records, record(h))
	}
	return records
}

func readMarginCalls(q toolInput, s *blockBuilder) (string, int) {
	called := slices.DeleteFunc(each(q, q.book.Account), func(a book.Account) bool { return !a.InMarginCall() })
	if len(called) == 0 {
		return "No account is in margin call.", 0
	}
	slices.SortStableFunc(called, func(a, b book.Account) int { return a.MarginLevel().Cmp(b.MarginLevel()) })
	addTable(s, header("Accounts in margin call", "marginCalls"), called, marginCallColumns()...)
	worst := called[0]
	return fmt.Sprintf("%d accounts are in margin call. The lowest margin level is %s%%, on account %d, with equity of %s against a margin of %s.",
		len(called), worst.MarginLevel().StringFixed(2), worst.Login, money(worst.Equity, worst.Currency), money(worst.Margin, worst.Currency)), len(called)
}

func countOf[T any](records []T, test func(T) bool) (n int) {
	for _, r := range records {
		if test(r) {
			n++
		}
	}
	return n
}

func readAccounts(q toolInput, s *blockBuilder) (string, int) {
	accounts := each(q, q.book.Account)
	addTable(s, header("Trading accounts", "accounts"), accounts, accountColumns()...)
	return fmt.Sprintf("There are %d trading accounts, of which %d are online.",
		len(accounts), countOf(accounts, func(a book.Account) bool { return a.Online })), len(accounts)
}

func readCustomers(q toolInput, s *blockBuilder) (string, int) {
	customers := each(q, q.book.Customer)
	addTable(s, header("Customers", "customers"), customers, customerColumns()...)
	return fmt.Sprintf("There are %d customers, of whom %d are waiting for their identity check.",
		len(customers), countOf(customers, func(c book.Customer) bool { return c.KYC == book.KYCPending })), len(customers)
}

func readManagers(_ toolInput, s *blockBuilder) (string, int) {
	addTable(s, header("Managers", "managers"), book.Staff, managerColumns()...)
	var names []string
	for _, m := range book.Staff {
		names = append(names, m.Name)
	}
	return fmt.Sprintf("There are %d managers: %s.", len(names), strings.Join(names, ", ")), len(names)
}

func readGroups(_ toolInput, s *blockBuilder) (string, int) {
	addTable(s, header("Trading groups", "groups"), book.Groups, groupColumns()...)
	var terms []string
	for _, g := range book.Groups {
		terms = append(terms, fmt.Sprintf("%s (%s, 1:%d)", g.Name, g.Currency, g.Leverage))
	}
	return fmt.Sprintf("There are %d trading groups: %s.", len(terms), strings.Join(terms, ", ")), len(terms)
}

func readCustomer(q toolInput, _ *blockBuilder) (string, int) {
	c := q.book.Customer(q.holder)
	return fmt.Sprintf("Customer %d is %s, who joined on %s. The status is %s, and the identity check is %s.",
		c.ID, c.Name, c.Created.Format("2 January 2006"), c.Status, c.KYC), 1
}

func readContacts(q toolInput, _ *blockBuilder) (string, int) {
	c := q.book.Customer(q.holder)
	return fmt.Sprintf("Customer %d can be reached at %s or on %s. Both are masked.", c.ID, c.Email, c.Phone), 1
}
