// Package book is the mock's trading data: accounts, trades, customers, staff
// and groups. All of it is made up from a seed, when it is asked for, and its
// figures add up to the cent.
package book

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/shopspring/decimal"
)

// AsOf is the moment at which the book stands. It does not follow the clock,
// so that a seed gives the same answers on any day.
var AsOf = time.Date(2026, time.September, 30, 16, 0, 0, 0, time.UTC)

// The accounts that every book has are numbered from FirstLogin on.
const (
	FirstLogin = 100001
	Size       = 120
)

// A Holder is what is fixed about an account. The rest follows from the seed.
type Holder struct {
	Login    int64
	Name     string
	Currency string
}

// Builtin returns the holder of one of the book's own accounts.
func Builtin(login int64) (Holder, bool) {
	n := login - FirstLogin
	if n < 0 || n >= Size {
		return Holder{}, false
	}
	return Holder{login, DefaultName(login), Groups[n%int64(len(Groups))].Currency}, true
}

// DefaultName is the name on an account that was given none.
func DefaultName(login int64) string { return fmt.Sprintf("Trader %d", login) }

// A Group is a set of accounts with the same terms.
type Group struct {
	Name, Currency      string
	Leverage            int64
	MarginCall, StopOut int64 // margin levels, in percent
}

// Groups has one group for each currency that an account can be in.
var Groups = []Group{
	{"standard-usd", "USD", 100, 100, 50},
	{"standard-eur", "EUR", 30, 100, 50},
	{"pro-gbp", "GBP", 200, 100, 30},
}

// GroupOf returns the group of the accounts in a currency.
func GroupOf(currency string) (Group, bool) {
	i := slices.IndexFunc(Groups, func(g Group) bool { return g.Currency == currency })
	if i < 0 {
		return Group{}, false
	}
	return Groups[i], true
}

// An Account is a trading account with its open positions.
type Account struct {
	Holder
	Group      Group
	Registered time.Time
	Online     bool
	Open       []Trade

	Balance, Credit, Margin decimal.Decimal
	Equity                  decimal.Decimal // balance, credit and the net result of what is open
}

// FreeMargin is the equity that no position ties up.
func (a Account) FreeMargin() decimal.Decimal { return a.Equity.Sub(a.Margin) }

// MarginLevel is equity over margin, in percent.
func (a Account) MarginLevel() decimal.Decimal { return a.Equity.Shift(2).DivRound(a.Margin, 2) }

// InMarginCall reports whether the margin level is below the group's.
func (a Account) InMarginCall() bool {
	return a.MarginLevel().LessThan(decimal.NewFromInt(a.Group.MarginCall))
}

// A Book is the data of one seed.
type Book struct{ Seed uint64 }

// Each account draws from streams of its own, so that no answer depends on
// what was asked before it.
const (
	streamAccount = iota
	streamHistory
	streamCustomer
	streams
)

func (b Book) random(login int64, stream uint64) *rand.Rand {
	return rand.New(rand.NewPCG(b.Seed, uint64(login)*streams+stream))
}

// busyLogin has more trades, open and closed, than a block has rows.
const busyLogin = FirstLogin + 1

// Account returns a holder's account.
func (b Book) Account(h Holder) Account {
	r := b.random(h.Login, streamAccount)
	a := Account{Holder: h, Registered: AsOf.Add(-time.Duration(40*24+r.IntN(900*24)) * time.Hour), Online: r.IntN(3) == 0}
	a.Group, _ = GroupOf(h.Currency)

	count := 4 + r.IntN(4)
	if h.Login == busyLogin {
		count += 55
	}
	var floating decimal.Decimal
	for i, opened := range moments(r, count, 6*24*time.Hour) {
		t := newTrade(r, a.Group, h.Login*1000+500+int64(i), opened, time.Time{})
		a.Open = append(a.Open, t)
		a.Margin, floating = a.Margin.Add(t.margin(a.Group)), floating.Add(t.Net())
	}

	// The balance is worked back from the margin level that the account is to have.
	level := 300_00 + r.Int64N(900_00)
	if n := h.Login - FirstLogin; n >= 2 && n < Size && n%2 == 0 {
		level = 55_00 + r.Int64N(44_00)
	}
	if h.Login%5 == 0 {
		a.Credit = decimal.NewFromInt(50)
	}
	a.Balance = decimal.Max(a.Margin.Mul(decimal.New(level, -4)).Round(2).Sub(floating).Sub(a.Credit), decimal.Zero)
	a.Equity = a.Balance.Add(a.Credit).Add(floating)
	return a
}

// History returns the deals that an account closed in the month of [AsOf],
// oldest first.
func (b Book) History(h Holder) []Trade {
	r := b.random(h.Login, streamHistory)
	group, _ := GroupOf(h.Currency)
	count := 14 + r.IntN(10)
	if h.Login == busyLogin {
		count += 55
	}
	deals := make([]Trade, count)
	for i, closed := range moments(r, count, 29*24*time.Hour) {
		opened := closed.Add(-time.Duration(5+r.IntN(40*60)) * time.Minute)
		deals[i] = newTrade(r, group, h.Login*1000+int64(i), opened, closed)
	}
	return deals
}

// moments returns distinct times in the span before AsOf, in ascending order.
func moments(r *rand.Rand, count int, span time.Duration) []time.Time {
	step := int64(span.Seconds()) / int64(count)
	times := make([]time.Time, count)
	for i := range times {
		times[i] = AsOf.Add(-span + time.Duration(int64(i)*step+r.Int64N(step))*time.Second)
	}
	return times
}

// A Customer is the person behind an account, and goes by its login.
type Customer struct {
	ID           int64
	Name         string
	Email, Phone string // masked
	Status       Status
	KYC          KYCStatus
	Created      time.Time
}

// A Status is a customer's, numbered as on the platform.
type Status int

func (s Status) String() string { return [...]string{"active", "blocked", "archived", "prospect"}[s] }

// A KYCStatus is the state of a customer's identity check. The platform sends
// an integer; what each one means is the mock's own choice.
type KYCStatus int

// The states of an identity check.
const (
	KYCPending KYCStatus = iota + 1
	KYCApproved
)

func (s KYCStatus) String() string {
	if s == KYCPending {
		return "pending"
	}
	return "approved"
}

// Customer returns the person behind an account.
func (b Book) Customer(h Holder) Customer {
	r := b.random(h.Login, streamCustomer)
	return Customer{
		ID: h.Login, Name: h.Name,
		Email:   fmt.Sprintf("t***%02d@example.com", h.Login%100),
		Phone:   fmt.Sprintf("+** *** *** %02d", r.IntN(100)),
		Status:  []Status{0, 0, 0, 0, 0, 1, 2, 3}[r.IntN(8)],
		KYC:     []KYCStatus{KYCApproved, KYCApproved, KYCPending}[r.IntN(3)],
		Created: AsOf.AddDate(-3, 0, -r.IntN(300)),
	}
}

// A Manager is a member of the broker's staff.
type Manager struct {
	ID             int64
	Name           string
	Admin, Enabled bool
}

// Email returns the manager's address.
func (m Manager) Email() string { return strings.ToLower(m.Name) + "@example.com" }

// Staff is the broker's staff, named by desk.
var Staff = []Manager{
	{1, "Administrator", true, true},
	{2, "Dealer", false, true},
	{3, "Compliance", false, true},
	{4, "Support", false, true},
	{5, "Auditor", false, false},
}
