// The benchmark adds this file to cmd/aichat, through the compiler's -overlay flag, when it is asked
// for profiles. The released command therefore needs no profiling code.
package main

import (
	"bufio"
	"fmt"
	"os"
	"runtime/pprof"
)

// A line of standard input that holds a path starts a CPU profile, and an empty line ends it.
// Each is confirmed by an empty line of standard output.
func init() {
	if len(os.Args) < 2 || os.Args[1] != "serve" {
		return
	}
	go func() {
		for lines := bufio.NewScanner(os.Stdin); lines.Scan(); fmt.Println() {
			if lines.Text() == "" {
				pprof.StopCPUProfile()
				continue
			}
			file, err := os.Create(lines.Text())
			if err == nil {
				err = pprof.StartCPUProfile(file)
			}
			if err != nil {
				panic(err)
			}
		}
	}()
}
