package main

import (
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/alecthomas/kong"
)

// decimalIntegers makes every integer flag decimal. By default kong reads a
// leading zero as octal, so --login 0100001 would name another account.
func decimalIntegers() kong.Option {
	return kong.OptionFunc(func(k *kong.Kong) error {
		for kind := reflect.Int; kind <= reflect.Uint64; kind++ {
			if err := kong.KindMapper(kind, kong.MapperFunc(decodeDecimal)).Apply(k); err != nil {
				return err
			}
		}
		return nil
	})
}

func decodeDecimal(ctx *kong.DecodeContext, target reflect.Value) error {
	var text string
	if err := ctx.Scan.PopValueInto("number", &text); err != nil {
		return err
	}
	if target.CanInt() {
		if n, err := strconv.ParseInt(text, 10, target.Type().Bits()); err == nil {
			target.SetInt(n)
			return nil
		}
	} else if n, err := strconv.ParseUint(text, 10, target.Type().Bits()); err == nil {
		target.SetUint(n)
		return nil
	}
	return fmt.Errorf("%q is not a whole decimal number, or is out of range", text)
}

// looksLikeFlag matches -h and --name, but not -42.10, -$5 or "- a list item".
var looksLikeFlag = regexp.MustCompile(`^--?[a-zA-Z][\w-]*(=|$)`)

// wordMark goes before a word of a question that kong would take for a flag. No
// real argument can contain it.
const wordMark = "\x00"

// markQuestionWords lets a question have words that start with a minus sign.
func markQuestionWords(args []string) []string {
	if len(args) == 0 || args[0] != "ask" {
		return args
	}
	args = slices.Clone(args)
	for i, arg := range args {
		if arg == "--" {
			break
		}
		if strings.HasPrefix(arg, "-") && arg != "-" && !looksLikeFlag.MatchString(arg) && !takesValue(args[i-1]) {
			args[i] = wordMark + arg
		}
	}
	return args
}

// takesValue reports whether the argument after this one is its value. Every
// long flag of ask has a value.
func takesValue(arg string) bool {
	return strings.HasPrefix(arg, "--") && !strings.Contains(arg, "=")
}
