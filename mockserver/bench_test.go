package mockserver_test

import (
	"testing"

	"github.com/aichat/aichat/mockserver"
)

func BenchmarkStartAndClose(b *testing.B) {
	for name, inMemory := range map[string]bool{"memory": true, "sockets": false} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				ok(mockserver.New(mockserver.Options{InMemory: inMemory})).Close()
			}
		})
	}
}
