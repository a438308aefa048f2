package web

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/aichat/aichat/events"
)

func TestDeltaIsEncodedWithoutAllocating(t *testing.T) {
	var answer answerEncoder
	var delta events.Event = events.Delta{Text: `a "word" 🌍`}
	var chunks []byte
	assert.Zero(t, testing.AllocsPerRun(100, func() {
		answer.add(delta)
		chunks = answer.take()
	}))
	assert.Equal(t, `data: {"type":"text-delta","id":"text","delta":"a \"word\" 🌍"}`+"\n\n", string(chunks))
}
