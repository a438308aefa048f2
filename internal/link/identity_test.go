package link

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestWithLoginLeavesTheCallersOwnLoginAlone(t *testing.T) {
	for data, want := range map[string]string{
		`{}`:             `{"login":7}`,
		`{"runId":"r"}`:  `{"login":7,"runId":"r"}`,
		`{"login":8}`:    `{"login":8}`,
		`{"login":null}`: `{"login":null}`,
		`[1]`:            `[1]`,
	} {
		assert.Equal(t, want, string(WithLogin([]byte(data), 7)))
	}
}
