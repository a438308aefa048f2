package spelling

import (
	"slices"

	"github.com/go-faster/jx"
)

// A mapping turns one side's spelling of an object into the other's. A nil
// mapping changes nothing.
type mapping struct {
	moves   []move // deepest source first, so that a record at $ gets only what is left
	outline outline
	// What no move takes goes from one of these to the other. One is the server's wrapper.
	restFrom, restTo path
	// fromServer keeps the server's other fields out of the SDK's names.
	fromServer bool
}

// A move takes one field to its place on the other side.
type move struct {
	from, to     path
	noFrom, noTo bool // the server has no place for the field
	words        dictionary
	record       *mapping // of a nested record, or of each element of a list
	isRows       bool     // the elements may be arrays, under the names in "structure"
	terms        *filterMapping
}

// A dictionary maps a string to the JSON that replaces it.
type dictionary map[string][]byte

// apply translates a string, or each string of an array. Other words pass as they are.
func (d dictionary) apply(n *node) {
	if d == nil {
		return
	}
	values := []*node{n}
	if n.open(jx.Array) {
		values = nil
		for i := range n.children {
			values = append(values, &n.children[i])
		}
	}
	for _, value := range values {
		if word, ok := value.text(); ok && d[word] != nil {
			value.raw = d[word]
		}
	}
}

// A filterMapping translates the terms of a filter's clause, such as ["state","=","running"].
type filterMapping struct {
	fields dictionary
	words  map[string]dictionary // by the field's name before translation
}

func (f *filterMapping) apply(clause *node) {
	if f == nil || !clause.open(jx.Array) {
		return
	}
	for i := range clause.children {
		term := &clause.children[i]
		if !term.open(jx.Array) || len(term.children) < 2 {
			continue
		}
		field, _ := term.children[0].text()
		f.fields.apply(&term.children[0])
		f.words[field].apply(&term.children[len(term.children)-1])
	}
}

// translate returns data itself if there is nothing to change, or if it is not JSON.
func (m *mapping) translate(data []byte) []byte {
	if m == nil {
		return data
	}
	root, ok := readDocument(data, m.outline)
	if !ok {
		return data
	}
	// A write may answer with a table of one row.
	if rows := root.find(rowsPath); m.fromServer && rows != nil && root.find(structurePath) != nil && !m.isList() {
		m.applyToTable(root.find(structurePath), rows)
	} else {
		m.apply(&root)
	}
	w := jx.Writer{Buf: make([]byte, 0, len(data)+len(data)/8+64)}
	root.write(&w)
	return w.Buf
}

func (m *mapping) isList() bool {
	return slices.ContainsFunc(m.moves, func(mv move) bool { return mv.isRows })
}

// apply leaves a value alone if it is not the object that the profile describes.
func (m *mapping) apply(n *node) {
	if m == nil {
		return
	}
	if record := n.find(m.restFrom); record == nil || !record.open(jx.Object) && !m.isList() {
		return
	}
	var buffer [16]node // spares most records an allocation
	values := buffer[:0]
	var structure node
	for i := range m.moves {
		mv := &m.moves[i]
		var value node
		if !mv.noFrom {
			value, _ = n.take(mv.from)
		}
		if mv.isRows && len(mv.from) > 0 {
			structure, _ = n.take(besideRows(mv.from))
		}
		mv.translate(&value, &structure)
		values = append(values, value)
	}
	if len(m.restFrom)+len(m.restTo) > 0 {
		if rest, ok := n.take(m.restFrom); ok && len(rest.children) > 0 {
			n.put(m.restTo, rest)
		}
	}
	if m.fromServer && len(n.children) > 0 {
		for i := range m.moves {
			// A group that came as null stays null, unless something must go into it.
			if mv := &m.moves[i]; values[i].exists() || n.find(mv.to) != nil {
				n.vacate(mv.to)
			}
		}
	}
	for i := range m.moves {
		mv := &m.moves[i]
		if mv.noTo || !values[i].exists() {
			continue
		}
		if mv.isRows && len(mv.to) == 0 {
			n.children = nil // a bare array has no room for anything else
		}
		n.put(mv.to, values[i])
		if mv.isRows && structure.exists() {
			n.put(besideRows(mv.to), structure)
		}
	}
}

func (n *node) exists() bool { return n.raw != nil || n.kind != jx.Invalid }

func (mv *move) translate(value, structure *node) {
	mv.words.apply(value)
	mv.terms.apply(value)
	switch {
	case mv.isRows && structure.exists() && len(mv.to) == 0:
		rowsToObjects(structure, value)
		*structure = node{}
		mv.record.applyToEach(value)
	case mv.isRows && structure.exists():
		mv.record.applyToTable(structure, value)
	default:
		mv.record.applyToEach(value)
	}
}

// applyToEach translates a record, or each record of an array.
func (m *mapping) applyToEach(n *node) {
	if m == nil || !n.open(jx.Array) {
		m.apply(n)
		return
	}
	for i := range n.children {
		m.apply(&n.children[i])
	}
}
