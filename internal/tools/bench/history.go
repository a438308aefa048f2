package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/text/language"

	"github.com/aichat/aichat/blocks"
	"github.com/aichat/aichat/format"
)

// Every browser asks for these.
const (
	viewerLocale   = "en-US"
	viewerZone     = "Europe/Berlin"
	viewerCurrency = "USD"
)

func viewerFormatter() *format.Formatter {
	return format.New(language.MustParse(viewerLocale), format.Options{Currency: viewerCurrency, Location: must(time.LoadLocation(viewerZone))})
}

// wantView returns the view's JSON for a list of blocks. The Node backend must
// arrive at the same through Intl, so each side is a check on the other.
func wantView(list string) []byte {
	return must(json.Marshal(viewerFormatter().View(must(blocks.Decode([]byte(list))))))
}

// expectView compares two views' JSON, apart from its escapes and the order of its keys.
func expectView(got, want []byte) {
	if bytes.Equal(got, want) {
		return
	}
	var view []format.Block
	check(json.Unmarshal(got, &view))
	gotParts, wantParts := strings.Split(string(must(json.Marshal(view))), "{"), strings.Split(string(want), "{")
	for i := range min(len(gotParts), len(wantParts)) { // in parts, so that the message shows the place
		expect(gotParts[i], wantParts[i])
	}
	expect(len(gotParts), len(wantParts))
}

func (b *bench) historyTable() int {
	table := report{title: "A backend, serving history", texts: 2, columns: []string{"Page", "Backend", "CPU a page", "Gain over Node"}}
	node, serve := contender{kind: nodeBackend}, contender{}
	for _, w := range []struct {
		id         string
		contenders []contender
	}{
		{"cnv_usual", []contender{node, {cpuGoal: 4}}},
		{"cnv_small", []contender{node, serve}},
		{"cnv_large", []contender{node, serve}},
	} {
		name := pages[w.id].String()
		backends := b.startBackends("History, "+name, b.server.tcpAddr, w.contenders)
		readers, results := make([]*historyReader, len(backends)), make([][]float64, len(backends))
		for i, be := range backends {
			readers[i] = newHistoryReader(be, w.id)
			readers[i].round(10 * b.roundTime) // lets Node compile its code
		}
		for range b.backendRounds() {
			for i, reader := range readers {
				results[i] = append(results[i], reader.round(8*b.roundTime))
			}
		}
		for i, be := range backends {
			cpuRatio := ""
			if i > 0 && backends[0].kind == nodeBackend {
				cpuRatio = ratio(medianRatio(results[0], results[i]), be.cpuGoal)
			}
			table.add(name, be.String(), duration(median(results[i])), cpuRatio)
			b.profileBackend(be, func() { readers[i].round(50 * b.roundTime) })
			be.stop()
		}
	}
	return table.rows
}

// A historyReader reads one page from a backend again and again.
type historyReader struct {
	backend *backend
	path    string
	body    []byte // checked in full once; every later body must equal it
}

func newHistoryReader(be *backend, id string) *historyReader {
	want := pages[id].messages()
	r := &historyReader{backend: be, path: fmt.Sprintf("/%s/messages?limit=%d", id, len(want))}
	r.body = r.read(0, new(bytes.Buffer))
	var got struct {
		Messages []struct {
			Role  string
			Parts []struct {
				Text string
				Data json.RawMessage
			}
		}
	}
	check(json.Unmarshal(r.body, &got))
	expect(len(got.Messages), len(want))
	for i, message := range got.Messages {
		expect(message.Role, want[i].role)
		expect(message.Parts[0].Text, want[i].text)
		if want[i].role == "assistant" {
			expectView(message.Parts[len(message.Parts)-1].Data, wantView(want[i].blocks))
		}
	}
	return r
}

func (r *historyReader) read(user int, buffer *bytes.Buffer) []byte {
	body := r.backend.request(user, http.MethodGet, r.path, "")
	defer body.Close()
	buffer.Reset()
	must(buffer.ReadFrom(body))
	return buffer.Bytes()
}

// round has four users read the page as fast as it comes, and returns the backend's CPU time for each page.
func (r *historyReader) round(length time.Duration) float64 {
	var served atomic.Int64
	end := time.Now().Add(length)
	cpu := r.backend.cpuTimeDuring(func() {
		var users sync.WaitGroup
		for user := range 4 {
			users.Go(func() { served.Add(r.readUntil(user, end)) })
		}
		users.Wait()
	})
	return cpu / float64(served.Load())
}

// readUntil reads the page at least once, and returns how many times it did.
func (r *historyReader) readUntil(user int, end time.Time) (reads int64) {
	var buffer bytes.Buffer
	for ; reads == 0 || time.Now().Before(end); reads++ {
		if !bytes.Equal(r.read(user, &buffer), r.body) {
			panic(r.backend.row + ": the same page came out differently")
		}
	}
	return reads
}
