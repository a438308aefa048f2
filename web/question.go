package web

import (
	"crypto/rand"
	"errors"
	"net/http"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/aichat/aichat"
)

const (
	maxQuestionBytes = 64 << 10
	maxIDBytes       = 256
	// maxRecentMessages is how many of a request's last messages are decoded.
	maxRecentMessages = 16
)

// A question is what the handler takes from useChat's request. Only its text
// reaches the model, which gets the rest of the conversation from the module.
type question struct {
	chatID, agentID string
	id, text        string
	regenerate      bool
	replaces        string // the answer that regenerate named, if any

	// These are the page's word, so they only say what the page has seen. The
	// module checks that the conversation is the user's own.
	earlier           []pageMessage // the messages before the question
	knownConversation string
}

// A pageMessage is a UIMessage as a page sends it.
type pageMessage struct {
	ID    string `json:"id"`
	Role  string `json:"role"`
	Parts []struct {
		Type string `json:"type"`
		Text string `json:"text"`
	} `json:"parts"`
	Metadata jsontext.Value `json:"metadata"` // a page may put anything here
}

func (m *pageMessage) text() string {
	var texts []string
	for _, part := range m.Parts {
		if part.Type == "text" {
			texts = append(texts, part.Text)
		}
	}
	return strings.Join(texts, "\n")
}

// recentMessages decodes the end of an array, so that memory does not grow with its length.
type recentMessages []pageMessage

// UnmarshalJSONFrom implements [json.UnmarshalerFrom].
func (m *recentMessages) UnmarshalJSONFrom(decoder *jsontext.Decoder) error {
	if decoder.PeekKind() != '[' {
		return errors.New("not an array")
	}
	if _, err := decoder.ReadToken(); err != nil {
		return err
	}
	for decoder.PeekKind() != ']' {
		if len(*m) == maxRecentMessages {
			*m = (*m)[1:]
		}
		*m = append(*m, pageMessage{})
		if err := json.UnmarshalDecode(decoder, &(*m)[len(*m)-1]); err != nil {
			return err
		}
	}
	_, err := decoder.ReadToken()
	return err
}

func readQuestion(r *request) (*question, error) {
	var body struct {
		ID        string         `json:"id"`
		Messages  recentMessages `json:"messages"`
		Message   *pageMessage   `json:"message"` // the AI SDK's guide sends only the last message, under this name
		Trigger   string         `json:"trigger"`
		MessageID string         `json:"messageId"`
		AgentID   string         `json:"agentId"`
	}
	if err := readJSON(r, &body); err != nil {
		return nil, err
	}
	messages := body.Messages
	if body.Message != nil {
		messages = append(messages, *body.Message)
	}
	if body.ID == "" || len(body.ID) > maxIDBytes {
		return nil, badRequest(`"id" must be a chat id of 1 to %d bytes.`, maxIDBytes)
	}
	if len(messages) == 0 || messages[len(messages)-1].Role != "user" {
		return nil, badRequest(`"messages" must end with a message whose role is "user".`)
	}
	last := messages[len(messages)-1]
	q := &question{
		chatID: body.ID, agentID: body.AgentID, id: last.ID, text: last.text(),
		regenerate: body.Trigger == "regenerate-message",
		earlier:    messages[:len(messages)-1], knownConversation: conversationIn(messages),
	}
	for _, part := range last.Parts {
		if part.Type == "file" {
			return nil, badRequest("The chat takes no files.")
		}
	}
	if strings.TrimSpace(q.text) == "" {
		return nil, badRequest("The question has no text part, or its text is blank.")
	}
	if len(q.text) > maxQuestionBytes {
		return nil, &Error{http.StatusRequestEntityTooLarge, "too_large", "The question is over 64 KiB."}
	}
	if q.id == "" { // nothing tells a repeat from the same words asked again
		q.id = rand.Text()
	}
	if q.regenerate && body.MessageID != q.id {
		q.replaces = body.MessageID
	}
	return q, nil
}

// conversationIn returns the latest conversation that the messages' metadata names, or "".
func conversationIn(messages []pageMessage) string {
	for _, message := range slices.Backward(messages) {
		var known metadata
		if json.Unmarshal(message.Metadata, &known) == nil && known.ConversationID != "" {
			return known.ConversationID
		}
	}
	return ""
}

// follows reports whether the page put q after seeing the given run or its question.
func (q *question) follows(runID string, runQuestion aichat.Message) bool {
	if q.id == runQuestion.ID || runID == q.replaces || slices.ContainsFunc(q.earlier, func(m pageMessage) bool { return m.ID == runID }) {
		return true
	}
	if len(q.earlier) == 0 {
		return false
	}
	previous := &q.earlier[len(q.earlier)-1]
	return previous.Role == "user" && previous.text() == runQuestion.Content
}
