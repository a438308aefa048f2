package main

import (
	"cmp"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"time"
	"unicode"

	"golang.org/x/term"
	"golang.org/x/text/language"

	"github.com/aichat/aichat/blocks"
	"github.com/aichat/aichat/format"
)

// viewerFlags say whom blocks are formatted for. A command embeds them.
type viewerFlags struct {
	Locale   string `placeholder:"TAG" help:"Locale, such as de-CH. Default: LC_ALL, LC_MESSAGES or LANG."`
	TZ       string `name:"tz" placeholder:"ZONE" help:"Time zone, such as Europe/Berlin. Default: TZ or the system's."`
	Currency string `placeholder:"CODE" help:"Account currency, for amounts that name none."`
	Width    uint16 `placeholder:"N" help:"Columns to fit tables to. Default: the terminal's, or any number into a pipe."`
}

// A viewer formats blocks for the person who runs the command.
type viewer struct {
	*format.Formatter
	env *env
}

// viewer checks the flags, and takes what they leave open from the environment.
func (v viewerFlags) viewer(e *env) (*viewer, error) {
	tag, err := v.locale(e)
	if err != nil {
		return nil, err
	}
	zone, err := v.zone(e)
	if err != nil {
		return nil, err
	}
	if strings.ContainsFunc(v.Currency, func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) }) {
		return nil, usagef("--currency: %q is not a code such as USD", v.Currency)
	}
	return &viewer{format.New(tag, format.Options{
		Currency: strings.ToUpper(v.Currency),
		Location: zone,
		Width:    cmp.Or(int(v.Width), terminalWidth(e.stdout)),
		Color:    useColor(isTerminal(e.stdout), e.getenv),
	}), e}, nil
}

func (v viewerFlags) locale(e *env) (language.Tag, error) {
	// A POSIX locale is language_REGION.encoding@modifier.
	name, _, _ := strings.Cut(cmp.Or(v.Locale, e.getenv("LC_ALL"), e.getenv("LC_MESSAGES"), e.getenv("LANG")), "@")
	name, _, _ = strings.Cut(name, ".")
	if name == "C" || name == "POSIX" {
		return language.English, nil
	}
	// For an unknown subtag, Parse returns the others, which New falls back on.
	tag, err := language.Parse(name)
	if _, unknown := errors.AsType[language.ValueError](err); err != nil && !unknown && v.Locale != "" {
		return tag, usagef("--locale: %q is not a language tag such as de-CH", v.Locale)
	}
	return tag, nil
}

func (v viewerFlags) zone(e *env) (*time.Location, error) {
	fromEnv := strings.TrimPrefix(e.getenv("TZ"), ":")
	if v.TZ == "" && (fromEnv == "" || filepath.IsAbs(fromEnv)) {
		return time.Local, nil
	}
	zone, err := time.LoadLocation(cmp.Or(v.TZ, fromEnv))
	switch {
	case err == nil:
		return zone, nil
	case v.TZ != "":
		return nil, usagef("--tz: %q is not a time zone such as Europe/Berlin", v.TZ)
	}
	e.statusf("TZ=%s is not a time zone such as Europe/Berlin; times are in UTC", fromEnv)
	return time.UTC, nil
}

func useColor(isTerminal bool, getenv func(string) string) bool {
	return isTerminal && getenv("NO_COLOR") == "" && getenv("TERM") != "dumb"
}

// isTerminal reports whether a reader or a writer is a terminal.
func isTerminal[Stream any](stream Stream) bool {
	file, ok := any(stream).(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

// terminalWidth returns zero for a pipe, or for a terminal that reports no size.
func terminalWidth(w io.Writer) int {
	if file, ok := w.(*os.File); ok {
		if width, _, err := term.GetSize(int(file.Fd())); err == nil {
			return width
		}
	}
	return 0
}

// draw writes the blocks to standard output as text, and names the malformed
// ones on standard error.
func (v *viewer) draw(list blocks.List) error {
	defer reportMalformed(v.env, list)
	return v.WriteText(v.env.stdout, list)
}

// reportMalformed says nothing of blocks that are only newer than this program.
func reportMalformed(e *env, list blocks.List) {
	for _, skipped := range list.Skipped() {
		if skipped.Err != nil {
			e.statusf("skipped block %d (%s), which is malformed: %v", skipped.Index+1, cmp.Or(skipped.Type, "no type"), skipped.Err)
		}
	}
}
