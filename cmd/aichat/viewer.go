package main

import (
	"cmp"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"golang.org/x/term"
	"golang.org/x/text/language"

	"github.com/aichat/aichat/blocks"
	"github.com/aichat/aichat/format"
)

// viewerFlags set the locale, time zone and currency that blocks are formatted in. A command embeds them.
type viewerFlags struct {
	Locale   string `placeholder:"TAG" help:"Locale, such as de-CH. Default: LC_ALL, LC_MESSAGES or LANG."`
	TZ       string `name:"tz" placeholder:"ZONE" help:"Time zone, such as Europe/Berlin. Default: TZ or the system's."`
	Currency string `placeholder:"CODE" help:"Account currency, for amounts that name none."`
	Width    uint16 `placeholder:"N" help:"Columns to fit tables to. Default: the terminal's, or any number into a pipe."`
}

// A viewer formats blocks for the person who runs the command.
type viewer struct {
	*format.Formatter
	options format.Options
	tag     language.Tag
	env     *env
}

// setDefaultCurrency sets the account currency, unless --currency has set one.
func (v *viewer) setDefaultCurrency(code string) {
	v.options.Currency = cmp.Or(v.options.Currency, code)
	v.Formatter = format.New(v.tag, v.options)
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
	currency, ok := parseCurrency(v.Currency)
	if !ok {
		return nil, usagef("--currency: %q is not a code such as USD", v.Currency)
	}
	options := format.Options{
		Currency: currency,
		Location: zone,
		Width:    cmp.Or(int(v.Width), terminalWidth(e.stdout)),
		Color:    useColor(isTerminal(e.stdout), e.getenv),
	}
	return &viewer{format.New(tag, options), options, tag, e}, nil
}

// parseCurrency reads a code as a person gives it. An empty text means none.
func parseCurrency(text string) (code string, ok bool) {
	if text == strings.ToLower(text) { // mixed case has a meaning: GBp is pence
		text = strings.ToUpper(text)
	}
	isForeign := func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) }
	return text, utf8.RuneCountInString(text) <= 32 && !strings.ContainsFunc(text, isForeign)
}

func (v viewerFlags) locale(e *env) (language.Tag, error) {
	// A POSIX locale is language_REGION.encoding@modifier.
	name, _, _ := strings.Cut(cmp.Or(v.Locale, e.getenv("LC_ALL"), e.getenv("LC_MESSAGES"), e.getenv("LANG")), "@")
	name, _, _ = strings.Cut(name, ".")
	if name == "C" || name == "POSIX" {
		return language.English, nil
	}
	// If one subtag is unknown, Parse still returns the others, and New falls back on them.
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
func isTerminal(stream any) bool {
	file, ok := stream.(*os.File)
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

// withoutSkipped leaves out the blocks that reportSkipped names on standard error.
func withoutSkipped(list blocks.List) blocks.List {
	return slices.DeleteFunc(slices.Clone(list), func(b blocks.Block) bool {
		_, skipped := b.(*blocks.Skipped)
		return skipped
	})
}

func reportSkipped(e *env, skipped []*blocks.Skipped) {
	for _, s := range skipped {
		reason := "whose type or schema is newer than this program"
		if s.Err != nil {
			reason = "which is malformed: " + s.Err.Error()
		}
		e.statusf("skipped block %d (%s), %s", s.Index+1, cmp.Or(s.Type, "no type"), reason)
	}
}
