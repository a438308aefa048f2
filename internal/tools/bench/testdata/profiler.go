// The benchmark adds this file to cmd/aichat, through the compiler's -overlay flag, when it is asked
// for profiles. The released command therefore needs no profiling code.
package main

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"runtime"
	"runtime/pprof"
	"strings"
)

// A line of standard input that holds a path starts a CPU profile. The next line ends it, and puts
// a heap profile beside it. Each line is confirmed by an empty line of standard output.
func init() {
	if len(os.Args) < 2 || os.Args[1] != "serve" {
		return
	}
	runtime.MemProfileRate = 64 << 10
	writeProfile := func(path string, write func(io.Writer) error) { // local, so as not to clash with the command's names
		file, err := os.Create(path)
		if err == nil {
			err = write(file)
		}
		if err != nil {
			panic(err)
		}
	}
	go func() {
		for lines := bufio.NewScanner(os.Stdin); lines.Scan(); fmt.Println() {
			path := lines.Text()
			writeProfile(path, pprof.StartCPUProfile)
			fmt.Println()
			lines.Scan()
			pprof.StopCPUProfile()
			runtime.GC()
			writeProfile(strings.TrimSuffix(path, ".pprof")+".heap.pprof", pprof.WriteHeapProfile)
		}
	}()
}
