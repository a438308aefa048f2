// Package page holds the chat page: plain HTML, CSS and JavaScript modules.
package page

import "embed"

// Files is the page, with index.html at its root.
//
//go:embed *.html *.css *.js *.svg model view
var Files embed.FS
