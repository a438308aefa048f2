package throttle

import (
	"cmp"
	"math"
	"math/rand/v2"
	"slices"
	"sync"
	"time"
)

// maxQueuedBytes bounds the requests that wait in a [Queue].
const maxQueuedBytes = 256 << 20

// jobBytes is what a waiting request counts for beside its data.
const jobBytes = 1 << 10

// A Queue serves requests at a limited rate.
//
// In order, each request needs one unit of work and only the oldest is worked on.
// Side by side, each needs from half a unit to one and a half, and all share the
// rate equally, so a request can overtake an earlier one.
type Queue struct {
	tasks *sync.WaitGroup
	wake  chan struct{}

	mu         sync.Mutex
	random     *rand.Rand
	rate       float64 // units of work a second; 0 for no limit
	sideBySide bool
	jobs       []job // in order of finish
	bytes      int
	progress   float64 // the work that a job present since the start would have received
	updated    time.Time
	working    bool // the worker is running
}

type job struct {
	finish float64 // the progress at which it is served
	bytes  int
	serve  func()
}

// NewQueue returns a queue with no limit. Its worker is counted in tasks.
func NewQueue(seed uint64, tasks *sync.WaitGroup) *Queue {
	return &Queue{tasks: tasks, wake: make(chan struct{}, 1), random: rand.New(rand.NewPCG(seed, 0))}
}

// Limited reports whether requests must go through [Queue.Add].
func (q *Queue) Limited() bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.rate > 0 || q.working
}

// SetRate also applies to the requests that wait. A rate of 0 serves them at once.
func (q *Queue) SetRate(perSecond float64, sideBySide bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.advance()
	q.rate = perSecond
	if q.sideBySide != sideBySide && perSecond > 0 {
		q.sideBySide = sideBySide
		for i := range q.jobs {
			q.jobs[i].finish = q.progress + q.work(i)
		}
		slices.SortStableFunc(q.jobs, func(a, b job) int { return cmp.Compare(a.finish, b.finish) })
	}
	q.notify()
}

// work returns how much progress a job needs, given how many are ahead of it.
func (q *Queue) work(ahead int) float64 {
	if q.sideBySide {
		return 0.5 + q.random.Float64()
	}
	return float64(ahead + 1)
}

// Add has serve called when a request of some size has had its share of the
// rate. It reports false if the queue is full.
func (q *Queue) Add(size int, serve func()) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.bytes+size+jobBytes > maxQueuedBytes {
		return false
	}
	q.advance()
	j := job{q.progress + q.work(0), size + jobBytes, serve}
	if n := len(q.jobs); n > 0 && !q.sideBySide {
		j.finish = q.jobs[n-1].finish + 1
	}
	i, _ := slices.BinarySearchFunc(q.jobs, j.finish, func(other job, finish float64) int { return cmp.Compare(other.finish, finish) })
	q.jobs = slices.Insert(q.jobs, i, j)
	q.bytes += j.bytes
	if !q.working {
		q.working = true
		q.tasks.Go(q.run)
	}
	q.notify()
	return true
}

// Len returns how many requests wait.
func (q *Queue) Len() int {
	q.mu.Lock()
	defer q.mu.Unlock()
	return len(q.jobs)
}

func (q *Queue) notify() {
	select {
	case q.wake <- struct{}{}:
	default:
	}
}

// speed is the progress made in a second while there are jobs.
func (q *Queue) speed() float64 {
	if q.sideBySide {
		return q.rate / float64(len(q.jobs))
	}
	return q.rate
}

// advance brings progress up to the present.
func (q *Queue) advance() {
	now := time.Now()
	if len(q.jobs) > 0 {
		q.progress += now.Sub(q.updated).Seconds() * q.speed()
	}
	q.updated = now
}

func (q *Queue) run() {
	for {
		serve, wait := q.next()
		switch {
		case serve != nil:
			serve()
		case wait == 0:
			return
		default:
			select {
			case <-time.After(wait):
			case <-q.wake:
			}
		}
	}
}

// next takes a job that is due, or returns how long to wait for one. If it
// returns neither, the queue is empty and the worker must end.
func (q *Queue) next() (serve func(), wait time.Duration) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if len(q.jobs) == 0 {
		q.jobs, q.working = nil, false
		return nil, 0
	}
	q.advance()
	first := q.jobs[0]
	if q.rate > 0 {
		seconds := min((first.finish-q.progress)/q.speed(), time.Hour.Seconds())
		if wait = time.Duration(math.Round(seconds * 1e9)); wait > 0 {
			return nil, wait
		}
	}
	q.jobs[0] = job{}
	q.jobs = q.jobs[1:]
	q.bytes -= first.bytes
	return first.serve, 0
}
