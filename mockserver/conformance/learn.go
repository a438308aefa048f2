package conformance

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"

	"github.com/aichat/aichat"
	"github.com/aichat/aichat/internal/spelling"
	"github.com/aichat/aichat/profile"
)

// Learn works out a server's profile from what the server does. It goes by
// evidence only, and reports what it could not tell. With [Config.Write] it asks
// a few questions and creates records of its own, under the same rules as [Run].
// Without it, it learns what it can from existing records.
//
// The result starts from [Config.Profile] and [Config.Routes], because routes
// cannot be learned. Errors are returned as by [Run]. If learning did not finish,
// the result has no profile.
func Learn(ctx context.Context, config Config) (learned *Learned, err error) {
	l, err := newLearner(ctx, config)
	if err != nil {
		return nil, fmt.Errorf("conformance: %w", err)
	}
	defer l.close()
	if err := l.signIn(); err != nil {
		return nil, fmt.Errorf("conformance: %w", err)
	}
	leftovers, err := l.explore()
	if err != nil {
		return &Learned{Leftovers: leftovers}, fmt.Errorf("conformance: stopped early: %w", err)
	}
	learned, err = l.conclude()
	learned.Leftovers = leftovers
	if err != nil {
		return learned, fmt.Errorf("conformance: what was learned contradicts itself or the given profile: %w", err)
	}
	return learned, nil
}

// A learner is a session that sends requests in the spelling that it is trying,
// and gets replies as the server wrote them.
type learner struct {
	*session
	base   *spelling.File // what the caller gave
	trying spelling.Names // the spelling of the request that is being sent

	sites    []*site // in order of place
	entities []*entity
	// proven has what was shown by sending it: the spelling of requests, and error codes.
	proven   map[spelling.Place]clue
	accepted map[spelling.Place]string // names in requests that worked, though they may have been ignored
	strict   map[string]bool           // by command: it refuses a field that it does not know
	settings []Difference              // an auth scheme or a GET's body that differs from the one given
	problems map[string]string         // by command: why it has never worked, or "" once it has
	bodyOK   bool                      // a GET with a body has worked

	sawBusy bool // a conversation has refused a question because it had a run

	turns []*turn
}

func newLearner(ctx context.Context, config Config) (*learner, error) {
	l := &learner{
		base:   (*spelling.Profile)(config.Profile).OrNone().File(),
		proven: map[spelling.Place]clue{}, accepted: map[spelling.Place]string{}, strict: map[string]bool{},
		problems: map[string]string{},
	}
	l.base.AuthScheme = cmp.Or(config.AuthScheme, l.base.AuthScheme)
	routes := spelling.Names{}
	maps.Copy(routes, l.base.Routes)
	for command, route := range config.Routes {
		if _, known := aichat.LookupCommand(command); known {
			routes[command] = route.String()
		}
	}
	l.base.Routes = routes
	if _, err := spelling.New(*l.base); err != nil {
		return nil, err
	}
	// The session gets only the part of the profile that cannot be learned.
	routing, err := spelling.New(spelling.File{Version: spelling.Version, AuthScheme: l.base.AuthScheme, GetBody: l.base.GetBody, Routes: l.base.Routes})
	if err != nil {
		return nil, err
	}
	config.Profile, config.Routes = (*profile.Profile)(routing), nil
	config.Middleware = append(slices.Clip(config.Middleware), l.respell)
	l.session, err = newSession(ctx, config)
	return l, err
}

// signIn finds the auth scheme. Nothing can be learned unless the client's token is taken.
func (l *learner) signIn() (err error) {
	if err := l.firstContact(); err != nil {
		return err
	}
	if l.firstPing.err != nil {
		return fmt.Errorf("%v; run the checks to see why", l.firstPing)
	}
	var r reply
	catchVerdict(func() {
		r = l.sendHarmless(l.client)
		if !tokenRefused(r) {
			return
		}
		if other, second, works := l.tryOtherScheme(); works {
			r, l.AuthScheme, l.base.AuthScheme = second, other, other
			l.settings = append(l.settings, Difference{"REST", "authScheme", cmp.Or(other, "none"), "the token is taken only this way"})
			for _, who := range l.identities() {
				who.do = l.newIdentity(who.name, other, who.token, who.login).do
			}
		}
	})
	if r.code() == "INVALID_LOGIN" {
		return errors.New("a customer's token needs one of its accounts as the login")
	}
	if tokenRefused(r) {
		return fmt.Errorf("the client's token was refused: %s", l.redact(r.String()))
	}
	if l.managerSession != nil {
		catchVerdict(func() { r = l.sendHarmless(l.managerSession) })
		if tokenRefused(r) {
			return fmt.Errorf("the manager's token was refused: %s", l.redact(r.String()))
		}
	}
	return nil
}

// explore runs each step that it can, and then deletes what the steps have created.
// A step that lacks something ends by [skip], as a check does.
func (l *learner) explore() (leftovers []string, err error) {
	defer func() { leftovers = l.cleanUp(l.cancelRun, l.deleteIfPresent) }()
	steps := []struct {
		name string
		run  func()
	}{
		{"lists/first-read", l.readEverything},
		{"run/existing", l.readExistingAnswers},
		{"run/questions", l.askQuestions},
		{"history/paging", l.pageHistory},
		{"conversations/changes", l.changeConversation},
		{"conversations/agent", l.chooseAgent},
		{"feedback/votes", l.rateAnswers},
		{"knowledge/search", l.searchKnowledge},
		{"knowledge/reload", l.reloadKnowledge},
		{"audit/run", l.readRunDetails},
		{"audit/failures", l.findFailedRuns},
		{"records/template", l.writeTemplate},
		{"records/agent", l.writeAgent},
		{"records/binding", l.writeBinding},
		{"filter/lists", l.filterLists},
		{"notifications/reviews", l.reviewAbsentNotification},
		{"errors/codes", l.provokeErrors},
		{"rest/routes", l.tryUnsentReads},
	}
	for i, step := range steps {
		if l.stopped() != nil {
			break
		}
		if l.Progress != nil {
			l.Progress(step.name, i+1, len(steps))
		}
		catchVerdict(step.run)
	}
	return nil, l.stopped()
}

// tryUnsentReads finds out whether the reads that had no record to read are at their routes.
func (l *learner) tryUnsentReads() {
	l.needREST()
	for _, c := range spelling.TheContract().Commands {
		if _, sent := l.routes[c.Name]; !sent && c.Route.Method == http.MethodGet && len(c.Request) > 0 {
			id := c.Request[0].Name
			catchVerdict(func() { l.sendKnown(l.caller(c.Name), c.Name, jsonf(`{?:?}`, id, l.absentID(idPrefixes[id]))) })
		}
	}
}

// provokeErrors learns the codes that the other steps do not come across.
func (l *learner) provokeErrors() {
	catchVerdict(func() {
		stranger := l.newIdentity("stranger", l.AuthScheme, l.absentID("invalid-"), l.Login)
		l.noteCode("PERMISSION_DENIED", http.StatusUnauthorized, l.send(stranger, "AIPing", none, nil), "a token that we made up gets it")
	})
	catchVerdict(func() {
		l.noteCode("INVALID_DATA", http.StatusBadRequest, l.send(l.client, "AIKnowledgeSearch", none, nil), "a search without a query gets it")
	})
	catchVerdict(func() {
		skipUnless(l.isProven("AIChatGetRun", "runId"), "the request's spelling is unknown")
		r := l.sendKnown(l.client, "AIChatGetRun", jsonf(`{"runId":?}`, l.absentID("run_")))
		l.noteCode("NOT_FOUND", http.StatusNotFound, r, "a run that does not exist gets it")
	})
}

// noteCode takes a refusal's code for one of ours, if it has the status that ours would.
func (l *learner) noteCode(ours string, status int, r reply, evidence string) {
	code := r.code()
	if r.status == status && safeName(code) == code && code != "" && (code == ours || !slices.Contains(spelling.ErrorCodes, code)) {
		l.proven[spelling.Place{Part: spelling.Errors, Field: ours}] = clue{code, evidence}
	}
}
