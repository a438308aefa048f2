package spelling

import (
	"slices"

	"github.com/go-faster/jx"

	"github.com/aichat/aichat/internal/jsonread"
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
	inPlace      bool // the field only gets another key, which is quicker than moving it
	holdsOthers  bool // on the server, other fields are inside this record's object
}

// A dictionary maps a string to the JSON that replaces it.
type dictionary map[string][]byte

// apply translates a string, or each string of an array. Other words pass as they are.
func (d dictionary) apply(n *node) {
	switch {
	case d == nil:
	case n.open(jx.Array):
		for i := range n.children {
			d.replace(&n.children[i])
		}
	default:
		d.replace(n)
	}
}

func (d dictionary) replace(n *node) {
	if word, ok := d[string(n.text())]; ok {
		n.raw = word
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
		f.words[string(term.children[0].text())].apply(&term.children[len(term.children)-1])
		f.fields.apply(&term.children[0])
	}
}

// translate returns data itself if there is nothing to change, or if it is not JSON.
func (m *mapping) translate(data []byte) []byte {
	if m == nil {
		return data
	}
	var translated []byte
	d := jx.DecodeBytes(data)
	if m.translateNext(d, &translated) != nil || !jsonread.AtEnd(d) {
		return data
	}
	return translated
}

// translateNext translates the value that d is at.
func (m *mapping) translateNext(d *jx.Decoder, translated *[]byte) error {
	r := readers.Get().(*reader)
	defer r.release()
	r.decoder = *d
	var root node
	if err := r.read(&root, m.outline, false); err != nil {
		return err
	}
	size := len(jsonread.Between(d, &r.decoder))
	*d = r.decoder

	// A write may answer with a table of one row.
	structure, rows := root.find(structurePath), root.find(rowsPath)
	if m.fromServer && !m.isList() && structure != nil && rows != nil && rows.open(jx.Array) && len(rows.children) == 1 {
		m.applyToTable(structure, rows)
	} else {
		m.apply(&root)
	}
	w := jx.Writer{Buf: make([]byte, 0, size+size/8+64)}
	root.write(&w)
	*translated = w.Buf
	return nil
}

func (m *mapping) isList() bool {
	return slices.ContainsFunc(m.moves, func(mv move) bool { return mv.isRows })
}

// apply leaves a value alone if it is not the object that the profile describes.
// All fields leave their places before any arrives, so two may swap names.
func (m *mapping) apply(n *node) {
	if m == nil {
		return
	}
	if record := n.find(m.restFrom); record == nil || !record.open(jx.Object) && !m.isList() {
		return
	}
	var buffer [4]arrival // spares most records an allocation
	arrivals := buffer[:0]
	for i := range m.moves {
		mv := &m.moves[i]
		value := n.find(mv.from)
		if value == nil || mv.noFrom {
			continue
		}
		hasStructure := mv.translate(n, value)
		if mv.inPlace {
			value.key, value.renamedBy = nil, mv
			continue
		}
		if taken, _ := n.take(mv.from); !mv.noTo {
			arrivals = append(arrivals, arrival{mv.to, taken})
		}
		if hasStructure {
			if structure, _ := n.take(besideRows(mv.from)); len(mv.to) > 0 {
				arrivals = append(arrivals, arrival{besideRows(mv.to), structure})
			}
		}
	}
	if len(m.restFrom)+len(m.restTo) > 0 {
		if rest, ok := n.take(m.restFrom); ok && len(rest.children) > 0 {
			n.put(m.restTo, rest)
		}
	}
	if m.fromServer {
		m.vacate(n, arrivals)
	}
	for i := range n.children {
		if child := &n.children[i]; child.renamedBy != nil {
			child.key, child.renamedBy = child.renamedBy.to[0], nil
		}
	}
	for i := range arrivals {
		if len(arrivals[i].to) == 0 && arrivals[i].value.open(jx.Array) {
			n.children = nil // a bare array has no room for anything else
		}
		n.put(arrivals[i].to, arrivals[i].value)
	}
}

// An arrival is a value that has been taken out of an object, with its new place.
type arrival struct {
	to    path
	value node
}

// vacate sets aside what the server has at the places of the SDK's fields. A group
// that came as null stays as it is, unless something must go into it.
func (m *mapping) vacate(n *node, arrivals []arrival) {
	for i := range m.moves {
		if to := m.moves[i].to; n.find(to) != nil {
			n.vacate(to)
		}
	}
	for i := range arrivals {
		n.vacate(arrivals[i].to)
	}
}

// translate changes a field's value within its object, and reports whether it is the rows of a table.
func (mv *move) translate(object, value *node) (hasStructure bool) {
	var structure *node
	if mv.isRows && len(mv.from) > 0 {
		structure = object.find(besideRows(mv.from))
	}
	switch {
	case structure == nil:
		mv.words.apply(value)
		mv.terms.apply(value)
		mv.record.applyToEach(value)
	case len(mv.to) == 0: // a bare array has no room for the names
		rowsToObjects(structure, value)
		mv.record.applyToEach(value)
	default:
		mv.record.applyToTable(structure, value)
	}
	return structure != nil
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
