package book

import (
	"math/rand/v2"
	"time"

	"github.com/shopspring/decimal"
)

// A Symbol is an instrument with its price at [AsOf].
type Symbol struct {
	Name, Description string
	Currency          string // that its price is in
	Digits            int32
	Bid, Spread       int64 // in points, the unit of the last digit
	Contract          int64 // units in a lot
}

// Price turns points into a price.
func (s Symbol) Price(points int64) decimal.Decimal { return decimal.New(points, -s.Digits) }

// Symbols is what can be traded.
var Symbols = []Symbol{
	{"EURUSD", "the euro against the US dollar", "USD", 5, 108512, 12, 100_000},
	{"GBPUSD", "the pound against the US dollar", "USD", 5, 127034, 16, 100_000},
	{"USDJPY", "the US dollar against the yen", "JPY", 3, 149254, 14, 100_000},
	{"XAUUSD", "gold against the US dollar", "USD", 2, 238415, 30, 100},
	{"BTCUSD", "bitcoin against the US dollar", "USD", 2, 6421050, 2500, 1},
}

// dollars is what one unit of each currency is worth.
var dollars = map[string]decimal.Decimal{
	"USD": decimal.New(1, 0), "EUR": decimal.New(108512, -5), "GBP": decimal.New(127034, -5), "JPY": decimal.New(67, -4),
}

// A Trade is an open position or a closed deal. Its money is in the account's
// currency.
type Trade struct {
	Order                 int64
	Symbol                Symbol
	Cmd                   int64 // 0 for a buy, 1 for a sell
	Lots                  decimal.Decimal
	OpenTime, CloseTime   time.Time       // the latter is zero while open
	OpenPrice, ClosePrice decimal.Decimal // the latter is the market's while open
	StopLoss, TakeProfit  decimal.Decimal // zero if not set
	Commission, Swap      decimal.Decimal
	Profit                decimal.Decimal
}

// Net is the profit after commission and swap.
func (t Trade) Net() decimal.Decimal { return t.Profit.Add(t.Commission).Add(t.Swap) }

func newTrade(r *rand.Rand, g Group, order int64, opened, closed time.Time) Trade {
	s := Symbols[r.IntN(len(Symbols))]
	hundredths := 5 * (1 + r.Int64N(20))
	t := Trade{Order: order, Symbol: s, Cmd: r.Int64N(2), Lots: decimal.New(hundredths, -2), OpenTime: opened, CloseTime: closed}

	reach := s.Bid / 500
	exit, until := s.Bid+t.Cmd*s.Spread, AsOf // a sell closes at the ask
	if !closed.IsZero() {
		exit, until = exit+r.Int64N(8*reach)-4*reach, closed
	}
	direction := 1 - 2*t.Cmd
	gain := r.Int64N(2*reach) - reach*9/10
	entry := exit - direction*gain
	t.OpenPrice, t.ClosePrice = s.Price(entry), s.Price(exit)
	if closed.IsZero() && r.IntN(2) == 0 {
		t.StopLoss, t.TakeProfit = s.Price(entry-direction*2*reach), s.Price(entry+direction*4*reach)
	}

	nights := int64(until.Sub(opened) / (24 * time.Hour))
	t.Profit = t.worth(s.Price(gain), g)
	t.Commission, t.Swap = decimal.New(-7*hundredths, -2), decimal.New(-2*hundredths*nights, -2)
	return t
}

// worth is what a price comes to over the trade's volume, in the group's currency.
func (t Trade) worth(price decimal.Decimal, g Group) decimal.Decimal {
	units := t.Lots.Mul(decimal.NewFromInt(t.Symbol.Contract))
	return price.Mul(units).Mul(dollars[t.Symbol.Currency]).DivRound(dollars[g.Currency], 2)
}

func (t Trade) margin(g Group) decimal.Decimal {
	return t.worth(t.OpenPrice, g).DivRound(decimal.NewFromInt(g.Leverage), 2)
}
