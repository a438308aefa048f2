package conformance

import (
	"cmp"
	"fmt"
	"io"
	"strings"
)

// A Grade says where a rule comes from.
type Grade string

// The grades.
const (
	Documented Grade = "M" // stated in the module's pages
	Platform   Grade = "P" // how the platform does it for its other commands
	Assumed    Grade = "A" // this SDK's assumption
)

// An Outcome is how a check came out.
type Outcome string

// The outcomes. A check that found nothing to examine is skipped; it does not count as
// holding.
const (
	Holds   Outcome = "holds"
	Differs Outcome = "differs"
	Skipped Outcome = "skipped"
)

// A Result is one check's outcome.
type Result struct {
	Name     string  `json:"name"`
	Grade    Grade   `json:"grade"`
	Outcome  Outcome `json:"outcome"`
	Expected string  `json:"expected"`

	// For a check that differs, these say what came, what that means for a user of the
	// SDK, and how to fix it.
	Got     string `json:"got,omitzero"`
	Meaning string `json:"meaning,omitzero"`
	Mend    string `json:"mend,omitzero"`

	// Reason is why the check was skipped.
	Reason string `json:"reason,omitzero"`
}

// String returns a line, or for a difference a paragraph.
func (r Result) String() string {
	head := fmt.Sprintf("%s [%s] %s", r.Name, r.Grade, r.Outcome)
	switch r.Outcome {
	case Differs:
		return fmt.Sprintf("%s\n  expected  %s\n  got       %s\n  meaning   %s\n  mend      %s", head, r.Expected, r.Got, r.Meaning, r.Mend)
	case Skipped:
		return head + ": " + r.Reason
	}
	return head
}

// A Dialect is how a server behaves where the module's pages allow two ways. The SDK
// works with either. A field is empty if the run did not show it, and "mixed" if it
// showed both.
type Dialect struct {
	Sequence          string `json:"sequence,omitzero"`          // "every event" or "deltas only"
	FirstSequence     string `json:"firstSequence,omitzero"`     // "1" or "0"
	UnfinishedContent string `json:"unfinishedContent,omitzero"` // "empty" or "text so far"
	Rows              string `json:"rows,omitzero"`              // "objects" or "arrays"
	Flags             string `json:"flags,omitzero"`             // "true/false" or "1/0"
	WebSocket         string `json:"webSocket,omitzero"`         // "acknowledged" or "silent"
	AccountSwitch     string `json:"accountSwitch,omitzero"`     // "needed" or "not needed"
}

// noteDialect records first in a field of the dialect if ok is true, and otherwise
// second.
func noteDialect(field *string, ok bool, first, second string) {
	seen := second
	if ok {
		seen = first
	}
	if *field != "" && *field != seen {
		seen = "mixed"
	}
	*field = seen
}

// A Report is what a run found. It is safe to pass on. From the server's replies it
// takes only statuses, error codes, and the names of keys, types and states.
type Report struct {
	Transport string `json:"transport"` // "tcp", "rest" or "rest+ws"
	Write     bool   `json:"write"`
	Manager   bool   `json:"manager"` // there was a manager's token
	// Unfinished says that the run was interrupted, or the server stopped answering.
	Unfinished bool     `json:"unfinished,omitzero"`
	Dialect    Dialect  `json:"dialect"`
	Results    []Result `json:"checks"`
	// Leftovers are the suite's own records that it could not delete.
	Leftovers []string `json:"leftovers,omitzero"`
}

// With returns the results that have an outcome.
func (r *Report) With(outcome Outcome) []Result {
	return filter(r.Results, func(result Result) bool { return result.Outcome == outcome })
}

// OK reports whether the run finished, no check differs and nothing was left behind.
func (r *Report) OK() bool {
	return !r.Unfinished && len(r.With(Differs)) == 0 && len(r.Leftovers) == 0
}

// WriteText writes the dialect, why checks were skipped, each difference in
// full, and the totals.
func (r *Report) WriteText(w io.Writer) error {
	var b strings.Builder
	mode, tokens := "reading only", "a client's token"
	if r.Write {
		mode = "reading and writing"
	}
	if r.Manager {
		tokens = "a client's and a manager's token"
	}
	fmt.Fprintf(&b, "Checked over %s, %s, with %s.\n\nDialect\n", r.Transport, mode, tokens)
	for _, line := range [][2]string{
		{"sequence counts", r.Dialect.Sequence}, {"first sequence", r.Dialect.FirstSequence},
		{"unfinished content", r.Dialect.UnfinishedContent}, {"rows", r.Dialect.Rows}, {"flags", r.Dialect.Flags},
		{"WebSocket", r.Dialect.WebSocket}, {"account.switch", r.Dialect.AccountSwitch},
	} {
		fmt.Fprintf(&b, "  %-20s%s\n", line[0], cmp.Or(line[1], "not seen"))
	}
	writeSection(&b, "Skipped", r.skipReasons())
	for _, result := range r.With(Differs) {
		fmt.Fprintf(&b, "\n%v\n", result)
	}
	writeSection(&b, leftoversHeading, r.Leftovers)
	fmt.Fprintf(&b, "\n%d hold, %d differ, %d skipped.\n", len(r.With(Holds)), len(r.With(Differs)), len(r.With(Skipped)))
	if len(r.With(Differs)) > 0 {
		b.WriteString("[M] is documented for the module, [P] is the platform's practice, [A] is assumed.\n")
	}
	_, err := io.WriteString(w, b.String())
	return err
}

// skipReasons gives each reason once, with the checks' names if they are few.
func (r *Report) skipReasons() (lines []string) {
	var reasons []string
	names := map[string][]string{}
	for _, result := range r.With(Skipped) {
		if names[result.Reason] == nil {
			reasons = append(reasons, result.Reason)
		}
		names[result.Reason] = append(names[result.Reason], result.Name)
	}
	for _, reason := range reasons {
		which := strings.Join(names[reason], ", ")
		if n := len(names[reason]); n > 3 {
			which = fmt.Sprint(n, " checks")
		}
		lines = append(lines, which+": "+reason)
	}
	return lines
}

const leftoversHeading = "Left on the server, to delete by hand"

// writeSection writes nothing if there are no lines.
func writeSection(b *strings.Builder, heading string, lines []string) {
	if len(lines) > 0 {
		fmt.Fprintf(b, "\n%s\n  %s\n", heading, strings.Join(lines, "\n  "))
	}
}
