package spelling

import (
	"bytes"
	"slices"
	"strings"
	"sync"

	"github.com/go-faster/jx"

	"github.com/aichat/aichat/internal/jsonread"
)

// A path is the keys that lead to a value. The empty path is the value itself.
type path [][]byte

// newPath reads keys that are joined by dots. They are below base, unless they start with $.
func newPath(base path, text string) path {
	p := slices.Clone(base)
	for key := range strings.SplitSeq(text, ".") {
		if key == Top {
			p = nil
		} else {
			p = append(p, []byte(key))
		}
	}
	return p
}

func (p path) hasPrefix(prefix path) bool {
	return len(p) >= len(prefix) && slices.EqualFunc(p[:len(prefix)], prefix, bytes.Equal)
}

// An outline says which members to open while a document is first read. The
// elements of an array share the array's outline. It only saves passes over the
// data, since any node is opened when it is needed.
type outline map[string]outline

// add returns the outline at a path, which it adds if need be.
func (o outline) add(p path) outline {
	for _, key := range p {
		if o[string(key)] == nil {
			o[string(key)] = outline{}
		}
		o = o[string(key)]
	}
	return o
}

func (o outline) include(other outline) {
	for key, inner := range other {
		o.add(path{[]byte(key)}).include(inner)
	}
}

// A node is a JSON value. Until it is opened it is only its bytes, which are
// written out as they came. That keeps numbers and blocks untouched.
type node struct {
	key       []byte  // in the parent, if that is an object
	raw       []byte  // nil once it is open
	kind      jx.Type // jx.Object or jx.Array once it is open
	children  []node
	renamedBy *move // set while the node is between two keys
}

// A reader reads documents into nodes. It takes the members of objects from a
// buffer that it uses again for the next document.
type reader struct {
	decoder jx.Decoder
	nodes   []node
}

var readers = sync.Pool{New: func() any { return new(reader) }}

const (
	usualMembers   = 10
	maxPooledNodes = 1 << 14
)

// release ends the life of the nodes that the reader has made.
func (r *reader) release() {
	r.decoder = jx.Decoder{}
	clear(r.nodes)
	r.nodes = r.nodes[:0]
	readers.Put(r)
}

func (r *reader) newMembers() []node {
	used := len(r.nodes)
	if used+usualMembers > cap(r.nodes) {
		r.nodes, used = make([]node, 0, min(2*used+usualMembers, maxPooledNodes)), 0
	}
	r.nodes = r.nodes[:used+usualMembers]
	return r.nodes[used:used:len(r.nodes)]
}

func (r *reader) read(n *node, o outline, inArray bool) (err error) {
	d := &r.decoder
	kind := d.Next()
	// An array in an array stays closed, so the outline bounds the depth.
	if o == nil || kind != jx.Object && (kind != jx.Array || inArray) {
		n.raw, err = d.Raw()
		return err
	}
	n.raw, n.kind = nil, kind
	if kind == jx.Array {
		return d.Arr(func(*jx.Decoder) error { return r.read(n.add(nil), o, true) })
	}
	n.children = r.newMembers()
	members, err := d.ObjIter()
	for err == nil && members.Next() {
		err = r.read(n.add(members.Key()), o[string(members.Key())], false)
	}
	if err != nil {
		return err
	}
	return members.Err()
}

func (n *node) add(key []byte) *node {
	n.children = append(n.children, node{key: key})
	return &n.children[len(n.children)-1]
}

var brackets = [...]string{jx.Object: "{}", jx.Array: "[]"}

// open reports whether the node is of the given kind, and if so reads its children.
func (n *node) open(kind jx.Type) bool {
	if len(n.raw) > 0 && n.raw[0] == brackets[kind][0] {
		var r reader
		r.decoder.ResetBytes(n.raw)
		_ = r.read(n, outline{}, false) // it was checked when it was first read
	}
	return n.kind == kind
}

func (n *node) index(key []byte) int {
	if n.open(jx.Object) {
		for i := range n.children {
			if bytes.Equal(n.children[i].key, key) {
				return i
			}
		}
	}
	return -1
}

// find returns nil if there is nothing at the path.
func (n *node) find(p path) *node {
	for _, key := range p {
		i := n.index(key)
		if i < 0 {
			return nil
		}
		n = &n.children[i]
	}
	return n
}

// take removes the value at a path, and the objects that this leaves empty.
func (n *node) take(p path) (taken node, ok bool) {
	if len(p) == 0 {
		taken, *n = *n, node{key: n.key, kind: jx.Object}
		return taken, true
	}
	i := n.index(p[0])
	if i < 0 {
		return taken, false
	}
	child := &n.children[i]
	taken, ok = child.take(p[1:])
	if ok && len(child.children) == 0 {
		n.children = slices.Delete(n.children, i, i+1)
	}
	return taken, ok
}

// put stores a value at a path, unless there is one already. Two objects are merged.
func (n *node) put(p path, value node) {
	if len(p) == 0 {
		switch {
		case n.kind == jx.Object && len(n.children) == 0:
			value.key = n.key
			*n = value
		case n.open(jx.Object) && value.open(jx.Object):
			n.merge(value.children)
		}
		return
	}
	if !n.open(jx.Object) {
		return
	}
	if i := n.index(p[0]); i >= 0 {
		n.children[i].put(p[1:], value)
		return
	}
	child := n.add(p[0])
	child.kind = jx.Object
	child.put(p[1:], value)
}

// merge adds members to an object. They keep their keys, and the object's own
// members of the same names are set aside.
func (n *node) merge(members []node) {
	used := make(map[string]bool, len(members))
	for _, member := range members {
		used[string(member.key)] = true
	}
	for i := range n.children {
		if used[string(n.children[i].key)] {
			n.children[i].key = setAside(n.children[i].key)
		}
	}
	n.children = append(n.children, members...)
}

// vacate sets aside whatever is at a path or in its way, so that it cannot be
// taken for the field that belongs there.
func (n *node) vacate(p path) {
	if len(p) == 0 || !n.open(jx.Object) {
		return
	}
	for i := range n.children {
		switch child := &n.children[i]; {
		case !bytes.Equal(child.key, p[0]):
		case len(p) > 1 && child.open(jx.Object):
			child.vacate(p[1:])
		default:
			child.key = setAside(child.key)
		}
	}
}

// SetAsidePrefix goes before a name that one side uses for something other than what the contract means by it.
const SetAsidePrefix = "server:"

func setAside(name []byte) []byte { return append([]byte(SetAsidePrefix), name...) }

// text returns a string's text, and nothing for any other value.
func (n *node) text() []byte {
	if len(n.raw) > 1 && n.raw[0] == '"' && bytes.IndexByte(n.raw, '\\') < 0 {
		return n.raw[1 : len(n.raw)-1]
	}
	return []byte(jsonread.Unquote(n.raw))
}

func quote(text string) []byte {
	var w jx.Writer
	w.Str(text)
	return w.Buf
}

func (n *node) write(w *jx.Writer) {
	if n.raw != nil {
		w.Raw(n.raw)
		return
	}
	w.Buf = append(w.Buf, brackets[n.kind][0])
	for i := range n.children {
		if i > 0 {
			w.Comma()
		}
		if n.kind == jx.Object {
			w.ByteStr(n.children[i].key)
			w.Buf = append(w.Buf, ':')
		}
		n.children[i].write(w)
	}
	w.Buf = append(w.Buf, brackets[n.kind][1])
}
