package main

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"sync"

	"github.com/gorilla/websocket"
	"github.com/shopspring/decimal"
)

// This file is the baseline: the client that one would write with the standard
// library. It has bufio, encoding/json, a map of pending calls and one write a
// call, and no timeouts, retries or checks for lost events.

type plainFrame struct {
	ExtID  string          `json:"extID"`
	Status int             `json:"status"`
	Event  string          `json:"event"`
	Type   any             `json:"type"` // a number in the platform's own events
	Data   json.RawMessage `json:"data"`
}

type plainEvent struct {
	RunID    string `json:"runId"`
	Sequence int    `json:"sequence"`
	Delta    string `json:"delta"`
	final    bool
}

type plainRun struct {
	RunID           string           `json:"runId"`
	ConversationID  string           `json:"conversationId"`
	State           string           `json:"state"`
	Content         string           `json:"content"`
	Blocks          []map[string]any `json:"blocks"`
	AnswerMessageID string           `json:"answerMessageId"`
	ErrorCode       string           `json:"errorCode"`
	Usage           struct {
		InputTokens  int64           `json:"inputTokens"`
		OutputTokens int64           `json:"outputTokens"`
		Cost         decimal.Decimal `json:"cost"`
	} `json:"usage"`
	CreatedAt  int64 `json:"createdAt"`
	FinishedAt int64 `json:"finishedAt"`
}

type plainClient struct {
	call   func(command string, params map[string]string, result any)
	events chan plainEvent

	mu      sync.Mutex
	lastID  int
	pending map[string]chan plainFrame
}

func newPlainClient() *plainClient {
	return &plainClient{events: make(chan plainEvent, 8192), pending: map[string]chan plainFrame{}}
}

func plainOverTCP(addr string) *plainClient {
	c, conn := newPlainClient(), must(net.Dial("tcp", addr))
	go func() {
		lines := bufio.NewReaderSize(conn, 64<<10)
		for line, err := lines.ReadBytes('\n'); err == nil; line, err = lines.ReadBytes('\n') {
			c.dispatch(line)
		}
	}()
	c.call = func(command string, params map[string]string, result any) {
		reply := make(chan plainFrame, 1)
		c.mu.Lock()
		c.lastID++
		id := fmt.Sprintf("%012d", c.lastID)
		c.pending[id] = reply
		c.mu.Unlock()
		request := must(json.Marshal(struct {
			Command string            `json:"command"`
			ExtID   string            `json:"extID"`
			Token   string            `json:"__token"`
			Data    map[string]string `json:"data"`
		}{command, id, "plain-token", params}))
		must(conn.Write(append(request, '\r', '\n')))
		frame := <-reply
		expect(frame.Status, http.StatusOK)
		check(json.Unmarshal(frame.Data, result))
	}
	return c
}

func plainOverREST(addr string) *plainClient {
	c := newPlainClient()
	ws, resp, err := websocket.DefaultDialer.Dial("ws://"+addr+"/ws", nil)
	check(err)
	resp.Body.Close()
	check(ws.WriteMessage(websocket.TextMessage, []byte(`{"authorization":"plain-token"}`)))
	check(ws.WriteMessage(websocket.TextMessage, []byte("ping")))
	_, _, err = ws.ReadMessage()
	check(err)
	go func() {
		for _, message, err := ws.ReadMessage(); err == nil; _, message, err = ws.ReadMessage() {
			c.dispatch(message)
		}
	}()

	client := &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 256}}
	c.call = func(command string, params map[string]string, result any) {
		var req *http.Request
		if command == "AIChatGetRun" {
			req = must(http.NewRequest(http.MethodGet, "http://"+addr+"/ai/chat/run?runId="+url.QueryEscape(params["runId"]), nil))
		} else {
			req = must(http.NewRequest(http.MethodPost, "http://"+addr+"/ai/chat/message", bytes.NewReader(must(json.Marshal(params)))))
		}
		req.Header.Set("Authorization", "plain-token")
		resp, err := client.Do(req)
		check(err)
		defer resp.Body.Close()
		expect(resp.StatusCode, http.StatusOK)
		check(json.Unmarshal(must(io.ReadAll(resp.Body)), result))
	}
	return c
}

func (c *plainClient) dispatch(data []byte) {
	var frame plainFrame
	if data[0] != '{' || json.Unmarshal(data, &frame) != nil {
		return
	}
	switch {
	case frame.ExtID != "":
		c.mu.Lock()
		reply := c.pending[frame.ExtID]
		delete(c.pending, frame.ExtID)
		c.mu.Unlock()
		reply <- frame
	case frame.Event == "module:event":
		event := plainEvent{final: frame.Type == "ai.run.completed"}
		check(json.Unmarshal(frame.Data, &event))
		c.events <- event
	}
}

func (c *plainClient) getRun(id string) (run plainRun) {
	c.call("AIChatGetRun", map[string]string{"runId": id}, &run)
	return run
}

// ask returns the text that was typed out, after reading the run as the module advises.
func (c *plainClient) ask(question string) string {
	var receipt plainEvent
	c.call("AIChatSendMessage", map[string]string{"conversationId": conversationID, "content": question, "requestId": "1"}, &receipt)
	var text strings.Builder
	for event := <-c.events; !event.final; event = <-c.events {
		if event.RunID == receipt.RunID {
			text.WriteString(event.Delta)
		}
	}
	expect(len(c.getRun(receipt.RunID).Content), text.Len())
	return text.String()
}

// plainTable reads a table to maps, and then its numbers to decimals.
func plainTable(data []byte) (rows []map[string]any) {
	var list []struct {
		Type, Title, TitleKey, Source string
		Columns                       []map[string]string
		Rows                          []map[string]any
	}
	d := json.NewDecoder(bytes.NewReader(data))
	d.UseNumber()
	check(d.Decode(&list))
	for _, row := range list[0].Rows {
		for key, value := range row {
			if number, ok := value.(json.Number); ok {
				row[key] = must(decimal.NewFromString(number.String()))
			}
		}
	}
	return list[0].Rows
}

// historyRows reads a page of history to maps, and returns the number of rows in its tables.
func (c *plainClient) historyRows(id string) (rows int) {
	var page map[string]any
	c.call("AIChatGetConversation", map[string]string{"conversationId": id}, &page)
	for _, message := range page["messages"].([]any) {
		for _, block := range message.(map[string]any)["metadata"].(map[string]any)["blocks"].([]any) {
			rows += len(block.(map[string]any)["rows"].([]any))
		}
	}
	return rows
}

func plainRows(list []map[string]any) (rows int) {
	for _, block := range list {
		rows += len(block["rows"].([]any))
	}
	return rows
}
