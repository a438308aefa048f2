package web

import (
	"cmp"
	"net/http"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/aichat/aichat"
	"github.com/aichat/aichat/format"
)

// pageBuffers holds the buffers that pages of history are written into.
var pageBuffers = sync.Pool{New: func() any { return new([]byte) }}

// maxPooledBuffer keeps one huge page from staying in memory.
const maxPooledBuffer = 1 << 20

// listMessages writes a page of history as UIMessages, oldest first.
func (r *request) listMessages() error {
	limit, err := r.queryInt("limit", 50, 1, maxPageSize)
	if err != nil {
		return err
	}
	page, err := r.history(r.Context(), limit, r.URL.Query().Get("before"))
	if err != nil {
		return err
	}

	buffer := pageBuffers.Get().(*[]byte)
	*buffer = r.appendPage(slices.Grow((*buffer)[:0], len(page.Raw)*3/2), page) // formatted cells are longer
	if cap(*buffer) <= maxPooledBuffer {
		defer pageBuffers.Put(buffer)
	}
	return r.writeEncoded(http.StatusOK, *buffer)
}

func (r *request) appendPage(dst []byte, page *aichat.History) []byte {
	formatter := r.formatter()
	dst = append(dst, `{"messages":[`...)
	first := len(dst)
	for i := range page.Messages {
		message := &page.Messages[i]
		if message.Role != aichat.RoleUser && message.Role != aichat.RoleAssistant {
			continue // a system prompt or a tool's output is not for the user
		}
		if len(dst) > first {
			dst = append(dst, ',')
		}
		dst = r.appendMessage(dst, formatter, page.Conversation.ID, message)
	}
	dst = append(dst, `],"conversation":`...)
	dst = appendJSON(dst, newConversation(&page.Conversation))
	dst = append(dst, `,"hasMore":`...)
	dst = strconv.AppendBool(dst, page.HasMore)
	if page.HasMore && len(page.Messages) > 0 {
		dst = append(dst, `,"before":`...)
		dst = appendString(dst, page.Messages[0].ID)
	}
	if page.ActiveRun != nil {
		dst = append(dst, `,"activeMessageId":`...)
		dst = appendString(dst, page.ActiveRun.ID)
	}
	return append(dst, '}')
}

func (r *request) appendMessage(dst []byte, formatter *format.Formatter, conversationID string, m *aichat.Message) []byte {
	id, isAnswer := m.ID, m.Role == aichat.RoleAssistant
	if isAnswer {
		id = cmp.Or(m.RunID, m.ID)
	}
	dst = append(dst, `{"id":`...)
	dst = appendString(dst, id)
	dst = append(dst, `,"role":`...)
	dst = appendString(dst, string(m.Role))
	dst = append(dst, `,"metadata":{"conversationId":`...)
	dst = appendString(dst, conversationID)
	if !m.CreatedAt.IsZero() {
		dst = append(dst, `,"createdAt":"`...)
		dst = append(m.CreatedAt.UTC().AppendFormat(dst, time.RFC3339), '"')
	}
	if isAnswer {
		dst = append(dst, `,"status":"`+statusCompleted+`"`...)
	} else if m.RunID != "" {
		dst = append(dst, `,"answerId":`...)
		dst = appendString(dst, m.RunID)
	}
	dst = append(dst, `},"parts":[{"type":"text","state":"done","text":`...)
	dst = appendString(dst, m.Content)
	dst = append(dst, '}')
	if render := r.handler.options.RenderHTML; isAnswer && render != nil {
		dst = appendHTMLPart(append(dst, ','), render, m.Content)
	}
	if isAnswer && len(m.Metadata.Blocks) > 0 {
		dst = appendBlocksPart(append(dst, ','), formatter, m.Metadata.Blocks)
	}
	return append(dst, "]}"...)
}
