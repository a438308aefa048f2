// Package blocks holds the tables, metrics and charts that come with an answer.
//
// Values are exact: a number keeps the digits that were sent and never passes
// through float64. A [List] is safe to store as JSON: it loses nothing, not even
// the fields and block types of a newer server. Package format turns it into
// text for a viewer.
package blocks

// A List is an answer's blocks in display order.
//
// It holds [*Table], [*Metrics] and [*Series]. A block that cannot be shown
// is replaced by a [*Skipped], which a type switch on those three ignores.
type List []Block

// Skipped returns the blocks that cannot be shown.
func (l List) Skipped() []*Skipped {
	var skipped []*Skipped
	for _, block := range l {
		if s, ok := block.(*Skipped); ok {
			skipped = append(skipped, s)
		}
	}
	return skipped
}

// A Block is a [*Table], [*Metrics], [*Series] or [*Skipped].
type Block interface {
	encode(*encoder)
}

// Header is what every kind of block starts with.
type Header struct {
	Source   string // the tool whose reply the block was built from
	Title    string // in English
	TitleKey string // stable, for translations

	extra members
}

// A Table is rows under columns.
type Table struct {
	Header
	Columns   []Field // which of a row's values to show, and in what order
	Rows      Rows
	Truncated *Truncation // nil when every row is here
}

// Metrics is a set of captioned figures.
type Metrics struct {
	Header
	Items     []Metric
	Truncated *Truncation // nil when every item is here
}

// A Metric is one captioned figure.
type Metric struct {
	Field
	Value Value
}

// A Series is a chart: one or more lines over one axis.
type Series struct {
	Header
	X         Field
	Series    []Field
	Points    Rows        // in ascending order of X
	Truncated *Truncation // nil when every point is here
}

// A Field describes a column, a metric, an axis or a line.
type Field struct {
	Key      string
	Label    string // in English
	LabelKey string // stable, for translations
	Format   Format
	Currency string // for money; empty means the row's or the account's

	extra members
}

// Truncation says that a block has the first Shown of Total rows.
type Truncation struct {
	Shown, Total int64

	extra members
}

// Skipped stands in for a block that cannot be shown. It keeps the block's
// JSON, so that a later version can read it from a stored list.
type Skipped struct {
	Index int    // its place in the list that was decoded
	Type  string // empty if it named none
	// Err says why the block is malformed. It is nil for a block that is only
	// newer than this package, by its type or its schema.
	Err error

	raw string
}

// A Format says how to show a value. One that is not listed here is shown as
// the text that was sent.
type Format string

// The formats that the module documents.
const (
	FormatText       Format = "text"
	FormatNumber     Format = "number"
	FormatMoney      Format = "money"
	FormatPercent    Format = "percent"
	FormatLots       Format = "lots"
	FormatPrice      Format = "price"
	FormatTime       Format = "time"
	FormatDateTime   Format = "datetime"
	FormatLogin      Format = "login"
	FormatSymbol     Format = "symbol"
	FormatBoolean    Format = "boolean"
	FormatEnabled    Format = "enabled"
	FormatTradeType  Format = "tradeType"
	FormatTradeState Format = "tradeState"
)

// The values of a block's "type", and the newest "schema" that we can read.
const (
	typeTable   = "table"
	typeMetrics = "metrics"
	typeSeries  = "series"
	schema      = 1
)

// members is the JSON of the object members that we do not know, each preceded by
// a comma. They are kept so that they can be written back.
type members string
