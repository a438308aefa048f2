//go:build !linux

package main

import "os/exec"

// The backends' rows are skipped here, because they read Linux's /proc.
const canMeasureProcesses = false

func endWithParent(*exec.Cmd) {}
func ownCPUTime() float64     { return 0 }
func cpuTime(int) float64     { return 0 }
func peakMemory(int) float64  { return 0 }
func processorName() string   { return "" }
