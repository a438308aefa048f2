package assistant

import (
	"github.com/aichat/aichat/blocks"
	"github.com/aichat/aichat/mockserver/internal/book"
)

// Keys are the platform's field names.

type (
	value    = blocks.Value
	trade    = book.Trade
	account  = book.Account
	customer = book.Customer
	manager  = book.Manager
	group    = book.Group
)

var (
	closeTimeColumn = shown("close_time", "Close time", "closeTime", blocks.FormatDateTime, func(t trade) value { return optionalTime(t.CloseTime) })
	profitColumn    = shown("profit", "P&L", "profit", blocks.FormatMoney, func(t trade) value { return blocks.Number(t.Profit) })

	loginColumn   = shown("login", "Login", "login", blocks.FormatLogin, func(a account) value { return blocks.Int(a.Login) })
	balanceColumn = shown("balance", "Balance", "balance", blocks.FormatMoney, func(a account) value { return blocks.Number(a.Balance) })
	equityColumn  = shown("equity", "Equity", "equity", blocks.FormatMoney, func(a account) value { return blocks.Number(a.Equity) })
)

func tradeColumns(closed bool) []column[trade] {
	return []column[trade]{
		shown("order", "Order", "order", blocks.FormatLogin, func(t trade) value { return blocks.Int(t.Order) }),
		shown("symbol", "Symbol", "symbol", blocks.FormatSymbol, func(t trade) value { return blocks.Text(t.Symbol.Name) }),
		shown("cmd", "Side", "side", blocks.FormatTradeType, func(t trade) value { return blocks.Int(t.Cmd) }),
		shown("volume", "Volume", "volume", blocks.FormatLots, func(t trade) value { return blocks.Number(t.Lots) }),
		shown("open_price", "Open price", "openPrice", blocks.FormatPrice, func(t trade) value { return blocks.Number(t.OpenPrice) }),
		shown("sl", "Stop loss", "stopLoss", blocks.FormatPrice, func(t trade) value { return optionalPrice(t.StopLoss) }),
		shown("tp", "Take profit", "takeProfit", blocks.FormatPrice, func(t trade) value { return optionalPrice(t.TakeProfit) }),
		shown("close_price", "Close price", "closePrice", blocks.FormatPrice, func(t trade) value {
			if !closed {
				return value{}
			}
			return blocks.Number(t.ClosePrice)
		}),
		closeTimeColumn,
		profitColumn,
		hidden("digits", func(t trade) value { return blocks.Int(int64(t.Symbol.Digits)) }),
	}
}

func marginCallColumns() []column[account] {
	return []column[account]{
		loginColumn, balanceColumn, equityColumn,
		shown("margin", "Margin", "margin", blocks.FormatMoney, func(a account) value { return blocks.Number(a.Margin) }),
		shown("margin_free", "Free margin", "freeMargin", blocks.FormatMoney, func(a account) value { return blocks.Number(a.FreeMargin()) }),
		shown("margin_level", "Margin level", "marginLevel", blocks.FormatPercent, func(a account) value { return blocks.Number(a.MarginLevel()) }),
	}
}

func accountColumns() []column[account] {
	return []column[account]{
		loginColumn,
		shown("name", "Name", "name", blocks.FormatText, func(a account) value { return blocks.Text(a.Name) }),
		shown("group", "Group", "group", blocks.FormatText, func(a account) value { return blocks.Text(a.Group.Name) }),
		shown("leverage", "Leverage", "leverage", blocks.FormatNumber, func(a account) value { return blocks.Int(a.Group.Leverage) }),
		balanceColumn, equityColumn,
		shown("regdate", "Registered", "registered", blocks.FormatDateTime, func(a account) value { return optionalTime(a.Registered) }),
		shown("online", "Online", "online", blocks.FormatBoolean, func(a account) value { return flag(a.Online) }),
		hidden("currency", func(a account) value { return blocks.Text(a.Currency) }),
	}
}

func customerColumns() []column[customer] {
	return []column[customer]{
		shown("customer_id", "ID", "id", blocks.FormatLogin, func(c customer) value { return blocks.Int(c.ID) }),
		shown("full_name", "Name", "name", blocks.FormatText, func(c customer) value { return blocks.Text(c.Name) }),
		shown("email", "Email", "email", blocks.FormatText, func(c customer) value { return blocks.Text(c.Email) }),
		shown("status", "Status", "status", blocks.FormatNumber, func(c customer) value { return blocks.Int(int64(c.Status)) }),
		shown("kyc_status", "KYC status", "kycStatus", blocks.FormatNumber, func(c customer) value { return blocks.Int(int64(c.KYC)) }),
		shown("created_time", "Created", "created", blocks.FormatDateTime, func(c customer) value { return optionalTime(c.Created) }),
	}
}

func managerColumns() []column[manager] {
	return []column[manager]{
		shown("id", "ID", "id", blocks.FormatLogin, func(m manager) value { return blocks.Int(m.ID) }),
		shown("name", "Name", "name", blocks.FormatText, func(m manager) value { return blocks.Text(m.Name) }),
		shown("email", "Email", "email", blocks.FormatText, func(m manager) value { return blocks.Text(m.Email()) }),
		shown("admin", "Admin", "admin", blocks.FormatBoolean, func(m manager) value { return flag(m.Admin) }),
		shown("enable", "Enabled", "enabled", blocks.FormatEnabled, func(m manager) value { return flag(m.Enabled) }),
	}
}

func groupColumns() []column[group] {
	return []column[group]{
		shown("group", "Group", "group", blocks.FormatText, func(g group) value { return blocks.Text(g.Name) }),
		shown("currency", "Currency", "currency", blocks.FormatText, func(g group) value { return blocks.Text(g.Currency) }),
		shown("default_leverage", "Leverage", "leverage", blocks.FormatNumber, func(g group) value { return blocks.Int(g.Leverage) }),
		shown("margin_call", "Margin call", "marginCall", blocks.FormatPercent, func(g group) value { return blocks.Int(g.MarginCall) }),
		shown("margin_stopout", "Stop out", "stopOut", blocks.FormatPercent, func(g group) value { return blocks.Int(g.StopOut) }),
	}
}
