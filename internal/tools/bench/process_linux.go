package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
)

const canMeasureProcesses = true

// endWithParent keeps a child from outliving a run that panics.
func endWithParent(cmd *exec.Cmd) {
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
}

// cpuTime returns the nanoseconds that a process's threads have run for, in user and kernel mode.
// It reads schedstat, because stat counts in steps of 10 ms.
func cpuTime(pid int) (ns float64) {
	for _, path := range must(filepath.Glob(fmt.Sprintf("/proc/%d/task/*/schedstat", pid))) {
		var thread float64
		must(fmt.Sscan(string(must(os.ReadFile(path))), &thread))
		ns += thread
	}
	return ns
}

// ownCPUTime is cpuTime for this process, and much cheaper to read.
func ownCPUTime() float64 {
	var usage syscall.Rusage
	check(syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return float64(usage.Utime.Nano() + usage.Stime.Nano())
}

// peakMemory returns the most bytes that a process has had resident.
func peakMemory(pid int) float64 {
	var kibibytes float64
	must(fmt.Sscan(procField(fmt.Sprintf("/proc/%d/status", pid), "VmHWM"), &kibibytes))
	return kibibytes * 1024
}

// processorName returns the processor's model as " of NAME", or nothing if it is unknown.
func processorName() string {
	if name := procField("/proc/cpuinfo", "model name"); name != "" {
		return " of " + name
	}
	return ""
}

func procField(path, name string) string {
	for line := range strings.Lines(string(must(os.ReadFile(path)))) {
		if key, value, _ := strings.Cut(line, ":"); strings.TrimSpace(key) == name {
			return strings.TrimSpace(value)
		}
	}
	return ""
}
