package spelling

import (
	"slices"

	"github.com/go-faster/jx"
)

// The platform may send records as a table: {"structure":["id","name"],"rows":[[1,"a"]]}.
// Its rows are translated as objects, and then made a table again.

var (
	rowsPath      = newPath(nil, Rows)
	structurePath = newPath(nil, "structure")
	null          = []byte("null")
)

// besideRows returns the path of "structure" for the given path of the rows.
func besideRows(rows path) path { return slices.Concat(rows[:len(rows)-1], structurePath) }

// rowsToObjects returns the indexes of the rows that it changed. A row of the
// wrong length is emptied, so that it cannot happen to fit the translated names.
func rowsToObjects(structure, rows *node) (changed []int) {
	if !structure.open(jx.Array) || !rows.open(jx.Array) {
		return nil
	}
	var names [][]byte
	for i := range structure.children {
		names = append(names, structure.children[i].text())
	}
	for i := range rows.children {
		switch row := &rows.children[i]; {
		case !row.open(jx.Array):
		case len(row.children) != len(names):
			row.children = nil
		default:
			row.kind = jx.Object
			for j, name := range names {
				row.children[j].key = name
			}
			changed = append(changed, i)
		}
	}
	return changed
}

func (m *mapping) applyToTable(structure, rows *node) {
	if m == nil || !structure.open(jx.Array) || !rows.open(jx.Array) {
		return
	}
	// With no rows, a row of nulls stands in to give the translated names.
	if len(rows.children) == 0 {
		*rows.add(nil) = node{kind: jx.Array, children: slices.Repeat([]node{{raw: null}}, len(structure.children))}
		defer func() { rows.children = nil }()
	}
	changed := rowsToObjects(structure, rows)
	m.applyToEach(rows)
	if len(changed) == 0 {
		return
	}
	columns := map[string]int{}
	structure.children = nil
	for _, i := range changed {
		for _, cell := range rows.children[i].children {
			if _, seen := columns[string(cell.key)]; !seen {
				columns[string(cell.key)] = len(columns)
				structure.add(nil).raw = quote(string(cell.key))
			}
		}
	}
	for _, i := range changed {
		cells := slices.Repeat([]node{{raw: null}}, len(columns))
		for _, cell := range rows.children[i].children {
			cells[columns[string(cell.key)]] = cell
		}
		rows.children[i] = node{kind: jx.Array, children: cells}
	}
}
