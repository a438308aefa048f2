// Package backend is the part of a terminal's backend that is its own: the
// sign-in and the page. Package web serves the chat.
//
// A browser holds only a session cookie. Each request is made with the token of
// the trader whose cookie it is, so the module itself refuses an id that belongs
// to anyone else.
package backend

import (
	"context"
	"net/http"
	"strconv"

	"github.com/aichat/aichat/connect"
	"github.com/aichat/aichat/examples/terminal/page"
	"github.com/aichat/aichat/format/markdown"
	"github.com/aichat/aichat/web"
)

// An Account is a trader who may sign in. Its login tells it from the others.
type Account struct {
	Login    int64
	Token    string
	Currency string // empty shows money as plain numbers
}

// String names the account without its token.
func (a Account) String() string {
	if a.Login == 0 {
		return "the account"
	}
	return "account " + a.id()
}

func (a Account) id() string { return strconv.FormatInt(a.Login, 10) }

// A SignInFunc returns the account that an access code opens.
type SignInFunc func(ctx context.Context, code string) (Account, bool)

// New returns the handler of the page, its sign-in and its chat.
func New(pool *connect.Pool, signIn SignInFunc, options web.Options) (http.Handler, error) {
	sessions := &sessionStore{signIn: signIn, byID: map[string]*session{}}

	options.RenderHTML = markdown.HTML
	chat, err := web.New(pool, sessions.viewer, options)
	if err != nil {
		return nil, err
	}

	mux := http.NewServeMux()
	mux.Handle("/", http.FileServerFS(page.Files))
	mux.HandleFunc("POST /api/session", sessions.serveSignIn)
	mux.HandleFunc("GET /api/session", sessions.serveSession)
	mux.HandleFunc("DELETE /api/session", sessions.serveSignOut)
	mux.Handle("/api/chat", sessions.cancelOnEnd(chat))
	mux.Handle("/api/chat/", sessions.cancelOnEnd(chat))
	return withSecurityHeaders(http.NewCrossOriginProtection().Handler(mux)), nil
}

// contentPolicy lets the page load only its own files. Its scripts can turn a
// string into markup in one place only, which is for an answer's rendered Markdown.
const contentPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types answer"

func withSecurityHeaders(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Security-Policy", contentPolicy)
		w.Header().Set("X-Content-Type-Options", "nosniff")
		w.Header().Set("Referrer-Policy", "same-origin")
		w.Header().Set("Cache-Control", "no-store")
		next.ServeHTTP(w, r)
	})
}
