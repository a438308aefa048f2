package format

import (
	"cmp"
	"embed"
	"strconv"
	"strings"
	"sync"

	"github.com/aichat/aichat/blocks"
)

// wordFiles has a file of key=text lines for each language. All but the English
// one are model-translated.
//
//go:embed words/*.txt
var wordFiles embed.FS

// loadedWords maps a language to its parsed file, which its regions share.
var loadedWords sync.Map

// wordsFor returns our translations for a CLDR locale, or nil.
func wordsFor(id string) map[string]string {
	name, rest, _ := strings.Cut(id, "-")
	if subtag, _, _ := strings.Cut(rest, "-"); len(subtag) == len("Hant") && subtag != "Hans" {
		name += "-" + subtag // each script has its own file
	}
	if words, ok := loadedWords.Load(name); ok {
		return words.(map[string]string)
	}
	file, err := wordFiles.ReadFile("words/" + name + ".txt")
	if err != nil {
		return nil
	}
	words := make(map[string]string, 128)
	for line := range strings.Lines(string(file)) {
		if key, text, ok := strings.Cut(line, "="); ok {
			words[key] = strings.TrimSpace(text)
		}
	}
	loadedWords.Store(name, words)
	return words
}

// Caption translates a title or a label. It returns the caller's translation of
// the key if there is one, or else ours for the locale's language, or else the
// English text that came with the block.
func (f *Formatter) Caption(key, english string) string {
	if key == "" {
		return english
	}
	if text := cmp.Or(f.opts.Translations[key], f.locale.words[key], english); text != "" {
		return text
	}
	return wordsFor("en")[key]
}

// codeWord returns the word for a flag or a code, or "" if there is none.
func (f *Formatter) codeWord(format blocks.Format, v blocks.Value) string {
	var flagKeys [2]string
	switch format {
	case blocks.FormatBoolean:
		flagKeys = [2]string{"format.no", "format.yes"}
	case blocks.FormatEnabled:
		flagKeys = [2]string{"format.disabled", "format.enabled"}
	case blocks.FormatTradeType, blocks.FormatTradeState:
		if code, ok := v.Int64(); ok && v.Kind() != blocks.KindBool {
			return f.Caption("format."+string(format)+"."+strconv.FormatInt(code, 10), "")
		}
		return ""
	default:
		return ""
	}
	if flag, ok := v.Int64(); ok && (flag == 0 || flag == 1) {
		return f.Caption(flagKeys[flag], "")
	}
	return ""
}

// truncationNote returns a line such as "first 50 of 218".
func (f *Formatter) truncationNote(t *blocks.Truncation) string {
	note := f.Caption("format.truncated", "")
	count := blocks.Field{Format: blocks.FormatNumber}
	note = strings.ReplaceAll(note, "{shown}", f.Value(count, blocks.Int(t.Shown)))
	return strings.ReplaceAll(note, "{total}", f.Value(count, blocks.Int(t.Total)))
}
