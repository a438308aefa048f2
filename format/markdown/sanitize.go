package markdown

import (
	"regexp"
	"strings"

	"github.com/aichat/aichat/format"
)

var (
	tagStart = regexp.MustCompile(`<([A-Za-z/!?@#])`)
	// A link or an image needs "](" or a definition with "]:".
	linkBreaker = strings.NewReplacer("](", "] (", "]:", `]\:`)
)

// Sanitize prepares an answer's text for a chat tool that renders Markdown
// itself. The result has no HTML, no image, no link whose label hides its
// address, and no control character. A code block that was left open is closed,
// so that it does not swallow what follows.
//
// Tools disagree on what counts as code, so code is changed like any other text.
// How figures such as 2*3*4 come out is up to the tool.
func Sanitize(text string) string {
	text = linkBreaker.Replace(tagStart.ReplaceAllString(format.Sanitize(text), "&lt;$1"))
	open := "" // the fence of the code block that a line is in
	for line := range strings.Lines(text) {
		if !strings.HasPrefix(line, "```") && !strings.HasPrefix(line, "~~~") {
			continue
		}
		rest := strings.TrimLeft(line, line[:1])
		switch fence := line[:len(line)-len(rest)]; {
		case open == "" && !strings.Contains(rest, "`"):
			open = fence
		case strings.HasPrefix(fence, open) && strings.TrimSpace(rest) == "":
			open = ""
		}
	}
	if open != "" {
		text = strings.TrimSuffix(text, "\n") + "\n" + open
	}
	return text
}
