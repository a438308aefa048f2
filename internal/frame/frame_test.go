package frame_test

import (
	"bytes"
	"encoding/json"
	"io"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/aichat/aichat/events"
	"github.com/aichat/aichat/internal/frame"
)

var kinds = map[string]frame.Kind{
	`["t","EURUSD",1.0851,1.0853,1789080000]`:                              frame.Foreign,
	`{"event":"trade:event","type":1,"data":{"order":7}}`:                  frame.Foreign,
	`{"data":{"login":1,"password":"x"},"event":"account:event","type":1}`: frame.Foreign,
	`{"event":"module:event","type":"crm.lead","data":{"runId":"run_1"}}`:  frame.Foreign,
	`{"event":"module:event","type":7,"data":[]}`:                          frame.Foreign,
	`{"hello":1}`: frame.Foreign,
	`"pong"`:      frame.Foreign,
	`{"event":"authorization","success":false}`:                  frame.Authorization,
	`{"event":"module:event","type":"ai.run.delta","data":null}`: frame.Event,
	`{"event":"module:event","type":"ai.run.new"}`:               frame.Event,
	`{"extID":"8f2a1c","status":200,"data":{}}`:                  frame.Reply,
	"{\n\"extID\"\n:\n\"a\",\n\"status\":\"200\"\n}":             frame.Reply,
	`{"extID":0 }A`: frame.Malformed,
	`<html>`:        frame.Malformed,
	`{"extID":"a","status":200,"data":{"a":}}`:                           frame.Malformed,
	`{"extID":"a","status":200,"data":{}} trailing`:                      frame.Malformed,
	`{"extID":"a","status":200,"data":{}}trailing`:                       frame.Malformed,
	`{"event":"module:event","type":"ai.run.delta","data":{"delta":"cut`: frame.Malformed,
}

func TestKinds(t *testing.T) {
	var f frame.Frame
	for data, want := range kinds {
		assert.Equal(t, want, f.Read([]byte(data)), data)
	}
	assert.Equal(t, frame.Malformed, f.Read([]byte(`{"extID":"a","data":`+strings.Repeat("[", 1_000_000))))
}

// orders calls try with the members joined in every order.
func orders(members []string, chosen int, try func(object string)) {
	if chosen == len(members) {
		try("{" + strings.Join(members, ",") + "}")
	}
	for i := chosen; i < len(members); i++ {
		members[chosen], members[i] = members[i], members[chosen]
		orders(members, chosen+1, try)
		members[chosen], members[i] = members[i], members[chosen]
	}
}

func TestKeysComeInAnyOrder(t *testing.T) {
	var f frame.Frame
	want := events.Envelope{
		Type: []byte("ai.run.delta"), ID: []byte("evt-1"), Schema: 1, RunID: []byte("run_1"),
		Sequence: 7, HasSequence: true, Delta: []byte("é\n🌍"), HasDelta: true,
	}
	for _, extra := range [][]string{nil, {`"mood":{"runId":"x"}`}} {
		orders(append([]string{`"runId":"run_1"`, `"sequence":7`, `"delta":"\u00e9\n\ud83c\udf0d"`}, extra...), 0, func(data string) {
			orders([]string{`"event":"module:event"`, `"type":"ai.run.delta"`, `"event_id":"evt-1"`, `"schema_version":1`, `"data":` + data}, 0, func(event string) {
				require.Equal(t, frame.Event, f.Read([]byte(event)), event)
				require.Equal(t, want, f.Event, event)
			})
		})
	}
	for _, data := range []string{`{"runId":"run_1"}`, `{"runId":"run_1","state":"queued"}`, `"OK"`, `{}`} {
		orders([]string{`"extID":"a"`, `"status":409`, `"data":` + data}, 0, func(reply string) {
			require.Equal(t, frame.Reply, f.Read([]byte(reply)), reply)
			require.Equal(t, []any{"a", 409, data}, []any{string(f.ExtID), f.Status, string(f.Data)}, reply)
		})
	}
}

func TestReadingAllocatesNothing(t *testing.T) {
	var f frame.Frame
	for _, data := range []string{
		`["t","EURUSD",1.0851,1.0853,1789080000]`, `{"event":"trade:event","type":1,"data":{"order":7}}`,
		`{"data":{"comment":"a\nb","order":7},"event":"trade:event","type":1}`,
		`{"event":"module:event","type":"ai.run.delta","data":{"runId":"run_1","sequence":7,"delta":"\u00e9"}}`,
	} {
		data := []byte(data)
		assert.Zero(t, testing.AllocsPerRun(10, func() { f.Read(data) }), "%s", data)
	}
}

func FuzzRead(f *testing.F) {
	for data := range kinds {
		f.Add([]byte(data))
	}
	f.Add([]byte(`{"data":{"runId":"r","sequence":1,"delta":"\n","blocks":[]},"type":"ai.run.delta","event":"module:event"}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		var fr frame.Frame
		kind := fr.Read(data)
		if kind == frame.Reply || kind == frame.Event {
			require.True(t, json.Valid(data))
			require.True(t, fr.Data == nil || json.Valid(fr.Data))
			require.True(t, fr.Event.Blocks == nil || json.Valid(fr.Event.Blocks))
		}
		require.False(t, kind == frame.Malformed && json.Valid(data), "JSON was taken for something else")
	})
}

// split returns the frames in r, with "!" for each that is over the limit.
func split(t *testing.T, r io.Reader, limit int) (frames []string) {
	s := frame.Splitter{
		Limit: limit,
		Frame: func(data []byte) { frames = append(frames, string(data)) },
		Oversized: func(_ []byte, head bool) {
			if !head {
				frames = append(frames, "!")
			}
		},
	}
	require.ErrorIs(t, s.Run(r), io.EOF)
	return frames
}

func TestSplitter(t *testing.T) {
	const limit = 300_000
	want := []string{"a", "b\nc\rd"}
	input := "\r\na\r\n \r\nb\nc\rd\r\n"
	for _, size := range []int{4094, 4095, 4096, 65534, 65535, 65536, 100_000, limit, 1, limit + 1, 2, 5 * limit, 262_143} {
		input += strings.Repeat("x", size) + "\r\n"
		if want = append(want, strings.Repeat("x", size)); size > limit {
			want[len(want)-1] = "!"
		}
	}
	for _, wrap := range []func(io.Reader) io.Reader{iotest.DataErrReader, iotest.HalfReader, iotest.OneByteReader} {
		require.Equal(t, want, split(t, wrap(strings.NewReader(input+"cut short")), limit))
	}
	require.Equal(t, want, split(t, strings.NewReader(input), limit))
}

func FuzzSplitter(f *testing.F) {
	f.Add([]byte("a\r\n\nb\r\r\n\r\nlong enough\r\nc"), uint16(5), uint8(1))
	f.Fuzz(func(t *testing.T, data []byte, limit uint16, times uint8) {
		data = bytes.Repeat(data[:min(len(data), 2000)], int(times))
		var want []string
		frames := bytes.Split(data, []byte("\r\n"))
		for _, one := range frames[:len(frames)-1] {
			if len(one) > int(limit) {
				want = append(want, "!")
			} else if one = bytes.TrimSpace(one); len(one) > 0 {
				want = append(want, string(one))
			}
		}
		require.Equal(t, want, split(t, bytes.NewReader(data), int(limit)))
		require.Equal(t, want, split(t, iotest.OneByteReader(bytes.NewReader(data)), int(limit)))
	})
}
