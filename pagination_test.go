package aichat_test

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/aichat/aichat"
)

// A list is a server's list of notifications, with its quirks.
type list struct {
	ids           []string
	cap           int
	noCount       bool
	countsPage    bool // "count" is the page's length
	ignoresOffset bool
	requests      int
	before        func(offset, limit int) int // may change the list, and returns the offset to use
}

func newList(n int) *list {
	l := &list{cap: 1000}
	for i := range n {
		l.ids = append(l.ids, strconv.Itoa(i))
	}
	return l
}

func (l *list) serve(req *aichat.Request) (int, string) {
	var p struct{ Limit, Offset int }
	l.requests++
	if json.Unmarshal(req.Data, &p) != nil || l.requests > 5000 {
		return 400, `{"error":"TOO_MANY_REQUESTS_FOR_THIS_TEST"}`
	}
	if l.ignoresOffset {
		p.Offset = 0
	}
	if l.before != nil {
		p.Offset = l.before(p.Offset, p.Limit)
	}
	page := l.ids[min(p.Offset, len(l.ids)):]
	var rows []string
	for _, id := range page[:min(len(page), p.Limit, l.cap)] {
		rows = append(rows, `{"notificationId":"`+id+`","state":"sent"}`)
	}
	if l.countsPage {
		return 200, fmt.Sprintf(`{"rows":[%s],"count":%d}`, strings.Join(rows, ","), len(rows))
	}
	if l.noCount {
		return 200, `{"rows":[` + strings.Join(rows, ",") + `]}`
	}
	return 200, fmt.Sprintf(`{"rows":[%s],"count":%d}`, strings.Join(rows, ","), len(l.ids))
}

func (l *list) remove(id string) {
	l.ids = slices.DeleteFunc(l.ids, func(other string) bool { return other == id })
}

func (l *list) walk(t *testing.T, f aichat.Filter, body func(id string)) (ids []string, err error) {
	for n, err := range handler(l.serve).client().Notifications.All(t.Context(), f) {
		if err != nil {
			return ids, err
		}
		ids = append(ids, n.ID)
		body(n.ID)
	}
	return ids, nil
}

func TestAStillListIsWalkedInOrder(t *testing.T) {
	for _, n := range []int{0, 1, 2, 199, 200, 201, 399, 400, 450} {
		for _, limit := range []int{1, 2, 7, 1000} {
			for _, count := range []string{"list", "none", "page"} {
				l := newList(n)
				l.cap, l.noCount, l.countsPage = limit, count == "none", count == "page"
				ids, err := l.walk(t, aichat.Filter{}, func(string) {})
				require.NoError(t, err, "%+v", l)
				require.Equal(t, l.ids, ids, "%+v", l)
				require.LessOrEqual(t, l.requests, n/max(min(limit, 200)-1, 1)+3)
			}
		}
	}
	l := newList(5)
	ids, err := l.walk(t, aichat.Filter{Offset: 2}, func(string) {})
	require.NoError(t, err)
	assert.Equal(t, []string{"2", "3", "4"}, ids)
	assert.Equal(t, 1, l.requests)
}

func TestRowsMayMoveAsTheyAreVisited(t *testing.T) {
	for name, body := range map[string]func(*list, string){
		"out":          (*list).remove,
		"to the front": func(l *list, id string) { l.remove(id); l.ids = slices.Insert(l.ids, 0, id) },
		"to the back":  func(l *list, id string) { l.remove(id); l.ids = append(l.ids, id) },
	} {
		for _, n := range []int{3, 200, 250, 1050} {
			for _, limit := range []int{1, 2, 50, 1000} {
				for _, noCount := range []bool{false, true} {
					if limit == 1 && (noCount || name != "out") || limit < 50 && n > 250 {
						continue // pages of one cannot overlap, so only the count can show a change
					}
					l := newList(n)
					l.cap, l.noCount = limit, noCount
					want := slices.Clone(l.ids)
					ids, err := l.walk(t, aichat.Filter{}, func(id string) { body(l, id) })
					require.NoError(t, err, "%s, %d rows by %d", name, n, limit)
					slices.Sort(want)
					slices.Sort(ids)
					require.True(t, slices.Equal(want, ids), "%s, %d rows by %d, no count %v: got %d", name, n, limit, noCount, len(ids))
				}
			}
		}
	}
}

func TestEveryRowThatStaysIsYieldedOnce(t *testing.T) {
	for seed := range uint64(1500) {
		random := rand.New(rand.NewPCG(seed, 0))
		l := newList(random.IntN(40))
		l.cap, l.noCount, l.countsPage = 2+random.IntN(10), random.IntN(2) == 0, random.IntN(3) == 0
		stayed := slices.Clone(l.ids)
		inserts := 30
		ids, err := l.walk(t, aichat.Filter{Limit: 1 + random.IntN(10)}, func(string) {
			for range random.IntN(4) {
				if random.IntN(2) == 0 && len(l.ids) > 0 {
					gone := l.ids[random.IntN(len(l.ids))]
					l.remove(gone)
					stayed = slices.DeleteFunc(stayed, func(id string) bool { return id == gone })
				} else if inserts > 0 {
					inserts--
					l.ids = slices.Insert(l.ids, random.IntN(2)*random.IntN(len(l.ids)+1), fmt.Sprint("new", inserts))
				}
			}
		})
		require.NoError(t, err, "seed %d", seed)
		require.Subset(t, ids, stayed, "seed %d", seed)
		slices.Sort(ids)
		require.Len(t, slices.Compact(slices.Clone(ids)), len(ids), "seed %d", seed)
	}
}

func TestAnIgnoredOffsetIsAnError(t *testing.T) {
	for _, n := range []int{201, 250, 399, 5000} {
		for _, limit := range []int{1, 100, 1000} {
			l := newList(n)
			l.cap, l.ignoresOffset = limit, true
			_, err := l.walk(t, aichat.Filter{}, func(string) {})
			require.ErrorIs(t, err, aichat.ErrUnexpectedReply, "%d rows by %d", n, limit)
			require.ErrorContains(t, err, `ignores "offset"`)
			assert.Less(t, l.requests, 10)
		}
	}
}

func TestAShortListNeedsNoOffset(t *testing.T) {
	l := newList(5)
	l.ignoresOffset = true
	ids, err := l.walk(t, aichat.Filter{}, func(string) {})
	require.NoError(t, err)
	assert.Equal(t, l.ids, ids)
}

func TestAnUnstableListIsWalkedWholeOrFails(t *testing.T) {
	var random *rand.Rand
	for name, before := range map[string]func(l *list, offset, limit int) int{
		"offset is a page number": func(_ *list, offset, limit int) int { return offset * limit },
		"offset is rounded":       func(_ *list, offset, limit int) int { return offset / limit * limit },
		"ties come in any order": func(l *list, offset, _ int) int {
			for ties := range slices.Chunk(l.ids, 30) {
				random.Shuffle(len(ties), func(i, j int) { ties[i], ties[j] = ties[j], ties[i] })
			}
			return offset
		},
		"rows jump to the front": func(l *list, offset, _ int) int {
			for range 20 {
				id := l.ids[random.IntN(len(l.ids))]
				l.remove(id)
				l.ids = slices.Insert(l.ids, 0, id)
			}
			return offset
		},
	} {
		for seed := range uint64(20) {
			random = rand.New(rand.NewPCG(seed, 0))
			l := newList(450)
			l.before = func(offset, limit int) int { return before(l, offset, limit) }
			if ids, err := l.walk(t, aichat.Filter{}, func(string) {}); err == nil {
				require.Len(t, ids, 450, name)
			} else {
				require.ErrorIs(t, err, aichat.ErrUnexpectedReply, name)
			}
			require.Less(t, l.requests, 500, name)
		}
	}
}

func TestAWalkBreaksTiesAndRefusesRowsThatShareAnID(t *testing.T) {
	const row = `{"day":"2026-12-01","agentId":"a","modelId":"m","runs":1,"inputTokens":1,"outputTokens":1,"cost":1}`
	var errs []error
	for _, err := range handler(func(req *aichat.Request) (int, string) {
		assert.Contains(t, string(req.Data), `"orderBy":[["day","desc"],["agentId","asc"],["modelId","asc"]]`)
		return 200, `{"count":2,"rows":[` + row + `,` + row + `]}`
	}).client().Audit.AllUsage(t.Context(), aichat.Filter{OrderBy: []aichat.Order{aichat.Desc("day")}}) {
		errs = append(errs, err)
	}
	require.Len(t, errs, 1)
	require.ErrorContains(t, errs[0], "rows 0 and 1 of a page have the same id")
}

func TestHistoryIsWalkedBackwards(t *testing.T) {
	walk := func(pages map[string]string) (ids []string, err error) {
		client := handler(func(req *aichat.Request) (int, string) {
			var p aichat.GetConversationParams
			require.NoError(t, json.Unmarshal(req.Data, &p))
			return 200, pages[p.BeforeMessageID]
		}).client()
		for m, err := range client.Chat.AllMessages(t.Context(), aichat.GetConversationParams{ConversationID: "c"}) {
			if err != nil {
				return ids, err
			}
			ids = append(ids, m.ID)
		}
		return ids, nil
	}
	const newest = `{"messages":[{"messageId":"3","role":"user","content":""},{"messageId":"4","role":"user","content":""}],"hasMore":true}`
	ids, err := walk(map[string]string{"": newest, "3": `{"messages":[{"messageId":"2","role":"user","content":""}]}`, "2": `{"messages":[{"messageId":"1","role":"user","content":""}],"hasMore":0}`})
	require.NoError(t, err)
	assert.Equal(t, []string{"4", "3", "2", "1"}, ids)

	_, err = walk(map[string]string{"": newest, "3": newest})
	require.ErrorContains(t, err, `ignores "beforeMessageId"`)
}
