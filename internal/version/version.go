// Package version names the build of the SDK that a program has linked.
package version

import (
	"runtime/debug"
	"strings"
	"sync"
)

const modulePath = "github.com/aichat/aichat"

// UserAgent returns the SDK's name and version, such as "aichat/1.2.0". The
// version is "devel" in a build that does not record one.
var UserAgent = sync.OnceValue(func() string {
	if info, ok := debug.ReadBuildInfo(); ok {
		for _, module := range append([]*debug.Module{&info.Main}, info.Deps...) {
			if number, ok := strings.CutPrefix(module.Version, "v"); ok && module.Path == modulePath {
				return "aichat/" + number
			}
		}
	}
	return "aichat/devel"
})
