package codec

import (
	"github.com/go-faster/jx"

	"github.com/aichat/aichat/internal/jsonread"
)

// WithMember returns a copy of a JSON object that ends with the given member, in place of any
// that has its name. A nil value only takes the member out.
func WithMember(object []byte, name string, value []byte) []byte {
	var e jx.Encoder
	e.Grow(len(object) + len(name) + len(value) + len(`,"":`))
	e.ObjStart()
	for key, old := range jsonread.Members(object) {
		if string(key) != name {
			e.FieldStart(string(key))
			e.Raw(old)
		}
	}
	if value != nil {
		e.FieldStart(name)
		e.Raw(value)
	}
	e.ObjEnd()
	return e.Bytes()
}
