package conformance_test

import (
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"unicode"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/aichat/aichat/internal/spelling"
	"github.com/aichat/aichat/mockserver"
	"github.com/aichat/aichat/mockserver/conformance"
	"github.com/aichat/aichat/profile"
)

var (
	learnSeeds     = flag.Int("learn.seeds", map[bool]int{false: 3, true: 1}[underRace], "how many profiles of each family to draw and learn; 1 prints the report")
	learnFirstSeed = flag.Int("learn.first", 0, "the first seed")
)

// A drawer makes up a server's spelling.
type drawer struct {
	*rand.Rand
	file spelling.File
	// arbitrary gives one field in ten a name that has nothing to do with ours.
	arbitrary bool
}

func choose[T any](d *drawer, options ...T) T { return options[d.IntN(len(options))] }

func (d *drawer) sometimes() bool { return d.IntN(3) == 0 }

func snakeCase(name string) string {
	var b strings.Builder
	for _, r := range name {
		if unicode.IsUpper(r) {
			b.WriteByte('_')
		}
		b.WriteRune(unicode.ToLower(r))
	}
	return b.String()
}

func (d *drawer) style() func(string) string {
	style := choose(d, snakeCase, snakeCase, strings.Clone, func(name string) string { return strings.ToUpper(name[:1]) + name[1:] })
	return func(path string) string {
		keys := strings.Split(path, ".")
		for i, key := range keys {
			keys[i] = style(key)
		}
		return strings.Join(keys, ".")
	}
}

// otherNames are what a server might call a field, or where it might put it.
var otherNames = map[string][]string{
	"content": {"text", "answer", "result.text"}, "blocks": {"widgets", "result.blocks"}, "metadata.blocks": {"blocks", "meta.widgets"},
	"state": {"status"}, "role": {"author", "sender"}, "messages": {"items", "history"}, "hasMore": {"more", "paging.hasOlder"},
	"activeRun": {"currentRun"}, "answerMessageId": {"messageId", "replyId"}, "archived": {"isArchived", "hidden"},
	"createdAt": {"createdTime", "meta.createdAt"}, "updatedAt": {"updatedTime"}, "finishedAt": {"finishedTime"},
	"usage.inputTokens": {"inputTokens", "tokens.inputTokens"}, "usage.cost": {"cost"}, "enabled": {"enable", "isEnabled"},
	"modelId": {"model.id"}, "toolCalls": {"calls"},
}

func (d *drawer) replyName(field spelling.Field, style func(string) string) string {
	switch {
	case d.arbitrary && d.IntN(10) == 0:
		return fmt.Sprintf("%c%c%c%cx", 'a'+d.IntN(26), 'a'+d.IntN(26), 'a'+d.IntN(26), 'a'+d.IntN(26))
	case field.ID && strings.HasSuffix(field.Name, "Id") && d.IntN(2) == 0:
		return style("id")
	case otherNames[field.Name] != nil && !field.ID && d.sometimes():
		return style(choose(d, otherNames[field.Name]...))
	}
	return style(field.Name)
}

func put(names *spelling.Names, ours, theirs string) {
	if *names == nil {
		*names = spelling.Names{}
	}
	(*names)[ours] = theirs
}

// drawSide spells the chat's commands or the manager's. The documented request and receipt stay as they are.
func (d *drawer) drawSide(manager bool) {
	replyStyle := d.style()
	requestStyle, filterStyle := choose(d, replyStyle, replyStyle, d.style()), choose(d, replyStyle, replyStyle, d.style())
	list := spelling.Names{"rows": choose(d, "rows", "items", "data", "result.list"), "count": choose(d, "count", "total", "meta.total", "found")}
	wraps, plainIDs, filtersAsRows := d.sometimes(), d.sometimes(), d.IntN(2) == 0

	var drawRecord func(record *spelling.Record)
	drawRecord = func(record *spelling.Record) {
		entry := d.file.Records[record.Name]
		if entry.Reply != nil {
			return
		}
		for _, field := range record.Fields {
			put(&entry.Reply, field.Name, d.replyName(field, replyStyle))
			if field.Record != nil {
				drawRecord(field.Record)
			}
		}
		d.file.Records[record.Name] = entry
	}
	for _, c := range spelling.TheContract().Commands {
		if c.ManagerOnly != manager || c.Name == send {
			continue
		}
		if c.Reply != nil {
			drawRecord(c.Reply)
		}
		for _, place := range c.Places() {
			entry := d.file.Records[place.Record]
			isID := slices.ContainsFunc(c.Subject.Fields, func(f spelling.Field) bool { return f.ID && f.Name == place.Field })
			switch {
			case place.Part == spelling.Request && isID && plainIDs:
				put(&entry.Request, place.Field, requestStyle("id"))
			case place.Part == spelling.Request && place.Field != "limit":
				put(&entry.Request, place.Field, requestStyle(place.Field))
			case place.Part == spelling.Filter && filtersAsRows:
				put(&entry.Filter, place.Field, entry.Reply[place.Field])
			case place.Part == spelling.Filter:
				put(&entry.Filter, place.Field, filterStyle(place.Field))
			case place.Part == spelling.List && list[place.Field] != "":
				put(&entry.List, place.Field, list[place.Field])
			case place.Part == spelling.List:
				put(&entry.List, place.Field, requestStyle(place.Field))
			}
			d.file.Records[place.Record] = entry
		}
		if wraps && c.Reply != nil && c.List == nil {
			d.file.Commands[c.Name] = spelling.Entry{Wrapper: choose(d, "data", strings.ToLower(c.Reply.Name)+"_record")}
		}
	}
}

func drawProfile(t *testing.T, seed int, arbitrary bool) *spelling.Profile {
	d := &drawer{Rand: rand.New(rand.NewPCG(uint64(seed), 0)), arbitrary: arbitrary}
	d.file = spelling.File{Version: 1, Records: map[string]spelling.Entry{}, Commands: map[string]spelling.Entry{}}
	d.drawSide(false)
	d.drawSide(true)
	if d.sometimes() {
		d.file.Commands[getRun] = spelling.Entry{Wrapper: "run", Reply: spelling.Names{"content": "$.result.content", "blocks": "$.result.blocks"}}
		delete(d.file.Records["Run"].Reply, "content")
		delete(d.file.Records["Run"].Reply, "blocks")
	}
	d.file.Words = map[string]spelling.Names{
		"RunState": {
			"running":   choose(d, "running", "processing", "in_progress", "RUNNING"),
			"completed": choose(d, "completed", "done", "succeeded", "COMPLETED"),
			"cancelled": choose(d, "cancelled", "canceled", "stopped"),
		},
		"Role":              {"user": choose(d, "user", "human", "USER"), "assistant": choose(d, "assistant", "bot", "ai")},
		"Audience":          {"client": choose(d, "client", "trader"), "manager": choose(d, "manager", "staff", "MANAGER")},
		"NotificationState": {"pending": choose(d, "pending", "PENDING")},
	}
	d.file.Errors = spelling.Names{"AI_INVALID_STATE": choose(d, "AI_INVALID_STATE", "WRONG_STATE"), "NOT_FOUND": choose(d, "NOT_FOUND", "RET_NOT_FOUND")}
	d.file.Events = spelling.Names{
		"tool": choose(d, "tool", "name", "call.tool"), "blocks": choose(d, "blocks", "items"),
		"preview": choose(d, "preview", "text"), "messageId": choose(d, "messageId", "message_id"),
	}
	d.file.AuthScheme, d.file.GetBody = choose(d, "", "", "Bearer"), choose(d, "", "", "always", "never")
	p, err := spelling.New(d.file)
	require.NoError(t, err)
	return p
}

func speaking(p *profile.Profile) option { return func(r *fixture) { r.options.Profile = p } }

// fullPath returns a place's spelling from the top of its reply.
func fullPath(f *spelling.File, place spelling.Place) string {
	path := f.Spelling(place)
	if c := spelling.TheContract().Command(place.Command); c != nil && c.List == nil && place.Part == spelling.Reply && !strings.HasPrefix(path, "$") {
		return f.Spelling(c.Place(spelling.Wrapper, "")) + "." + path
	}
	return path
}

// placesOf returns a command's places, with those of the records inside its reply.
func placesOf(c *spelling.Command) []spelling.Place {
	places := c.Places()
	for _, place := range places {
		for _, field := range spelling.TheContract().Records[place.Record].Fields {
			if place.Part == spelling.Reply && field.Name == place.Field && field.Record != nil {
				places = append(places, field.Record.Places()...)
			}
		}
	}
	return places
}

// A share counts what was learned, among what differed from the contract.
type share struct{ learned, of int }

func (s *share) add(learned bool) {
	s.of++
	if learned {
		s.learned++
	}
}

func (s share) fraction() float64 { return float64(s.learned) / float64(s.of) }
func (s share) String() string {
	return fmt.Sprintf("%d of %d (%.1f%%)", s.learned, s.of, 100*s.fraction())
}

type tally struct {
	servers, chatCommands, managerCommands, managerFields share
	missed                                                map[string]int
}

// compareSpellings fails for any entry that is wrong. It returns the commands whose fields are all right.
func (tally *tally) compareSpellings(t *testing.T, truth, learned *spelling.File) (right map[string]bool) {
	right = map[string]bool{}
	none := new(spelling.File)
	for _, c := range spelling.TheContract().Commands {
		right[c.Name] = true
		for _, place := range placesOf(c) {
			ok := fullPath(truth, place) == fullPath(learned, place)
			if got := learned.Spelling(place); !ok && got != place.Ours() {
				assert.Equal(t, truth.Spelling(place), got, "%+v", place)
			}
			if c.ManagerOnly && fullPath(truth, place) != fullPath(none, place) {
				tally.managerFields.add(ok)
			}
			if !ok {
				right[c.Name] = false
				tally.missed[fmt.Sprint(c.Name, " ", place.Part, " ", place.Record, ".", place.Field)]++
			}
		}
	}
	var others []spelling.Place
	for record := range spelling.TheContract().Records {
		for vocabulary, words := range spelling.Vocabularies {
			for _, word := range words {
				others = append(others, spelling.Place{Record: record, Part: spelling.Words, Field: vocabulary + "." + word})
			}
		}
	}
	for part, fields := range map[spelling.Part][]string{spelling.Errors: spelling.ErrorCodes, spelling.Events: spelling.EventFields} {
		for _, field := range fields {
			others = append(others, spelling.Place{Part: part, Field: field})
		}
	}
	for _, place := range others {
		if got := learned.Spelling(place); got != place.Ours() {
			assert.Equal(t, truth.Spelling(place), got, "%+v", place)
		}
	}
	assert.Contains(t, []string{"", truth.AuthScheme}, learned.AuthScheme)
	assert.Contains(t, []string{"", truth.GetBody}, learned.GetBody)
	return right
}

// TestLearningIsNeverWrong draws a profile, has the mock speak it, learns it, and
// compares all 41 commands through the learned profile with the plain mock.
func TestLearningIsNeverWrong(t *testing.T) {
	for _, arbitrary := range []bool{false, true} {
		t.Run(map[bool]string{false: "usual names", true: "arbitrary names"}[arbitrary], func(t *testing.T) {
			t.Parallel()
			tally := &tally{missed: map[string]int{}}
			for seed := *learnFirstSeed; seed < *learnFirstSeed+*learnSeeds; seed++ {
				t.Run(fmt.Sprint(seed), func(t *testing.T) {
					synctest.Test(t, func(t *testing.T) { tally.learnOne(t, seed, arbitrary) })
				})
			}
			t.Logf("servers whose 11 chat commands are all learned: %v\nchat commands: %v\nmanager's fields that differ: %v\nmanager's commands: %v",
				tally.servers, tally.chatCommands, tally.managerFields, tally.managerCommands)
			missed := slices.SortedFunc(maps.Keys(tally.missed), func(a, b string) int { return tally.missed[b] - tally.missed[a] })
			for _, what := range missed[:min(len(missed), 12)] {
				t.Logf("missed %d times: %s", tally.missed[what], what)
			}
			if !arbitrary {
				assert.Equal(t, tally.chatCommands.of, tally.chatCommands.learned)
				assert.Greater(t, tally.managerFields.fraction(), 0.85)
			}
		})
	}
}

func (tally *tally) learnOne(t *testing.T, seed int, arbitrary bool) {
	truth := drawProfile(t, seed, arbitrary)
	dialects := mockserver.Dialects()
	common := combine(over(transports[seed%len(transports)]), stoppedClock, func(r *fixture) {
		r.options.Dialect, r.config.ReloadKnowledge = dialects[seed*37%len(dialects)], true
	})
	server := start(t, common, speaking((*profile.Profile)(truth)), func(r *fixture) {
		if arbitrary && seed%2 == 1 {
			r.options.Pace = 0 // a run may end before it can be seen running, or be cancelled
		}
	})
	server.server.FillLastMonth()
	before := server.records()
	learned, err := conformance.Learn(t.Context(), server.config)
	require.NoError(t, err)
	if *learnSeeds == 1 && testing.Verbose() {
		require.NoError(t, learned.WriteText(t.Output()))
	}
	assert.Empty(t, learned.Leftovers)
	assert.Equal(t, before, server.records())
	right := tally.compareSpellings(t, truth.File(), (*spelling.Profile)(learned.Profile).File())

	// A request that the server refuses is sent again with the true profile, which keeps the two mocks in step.
	plain, other := start(t, common), start(t, common, speaking((*profile.Profile)(truth)))
	want := plain.runScenario(t, plain.callerWith(t, nil))
	withLearned, withTruth := other.callerWith(t, learned.Profile), other.callerWith(t, (*profile.Profile)(truth))
	same, step := maps.Clone(right), 0
	other.runScenario(t, func(command string, data []byte) outcome {
		got, want := withLearned(command, data), want[step]
		step++
		if got.refusal != "" && want.refusal == "" {
			require.Equal(t, want, withTruth(command, data))
		}
		if !reflect.DeepEqual(want, got) {
			same[command] = false
			if right[command] {
				tally.missed[command+" a word or a code"]++
			}
		}
		return got
	})
	allChat := true
	for _, c := range spelling.TheContract().Commands {
		switch {
		case c.ManagerOnly:
			tally.managerCommands.add(same[c.Name])
		case c.Name != "AIPing" && c.Name != "AIHealth":
			tally.chatCommands.add(same[c.Name])
			allChat = allChat && same[c.Name]
		}
	}
	tally.servers.add(allChat)
	if allChat {
		assert.JSONEq(t, plain.streamAnswer(t, nil), other.streamAnswer(t, learned.Profile))
	}
}
