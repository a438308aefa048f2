package conformance_test

import (
	"bytes"
	"encoding/json"

	"github.com/aichat/aichat"
	"github.com/aichat/aichat/internal/spelling"
	"github.com/aichat/aichat/mockserver"
	"github.com/aichat/aichat/profile"
)

func speaking(p *profile.Profile) option {
	s := (*spelling.Profile)(p).Server()
	return func(r *fixture) {
		r.options.Hooks = mockserver.Hooks{
			Request: func(req *mockserver.Request) { req.Data = s.Request(req.Command, req.Data) },
			Reply: func(req mockserver.Request, reply *aichat.Reply) {
				reply.Data = s.Reply(req.Command, reply.Status, reply.Data)
			},
			Event: func(frame json.RawMessage) frames {
				if bytes.Contains(frame, []byte("ai.run.delta")) {
					return frames{frame}
				}
				var m map[string]json.RawMessage
				_ = json.Unmarshal(frame, &m)
				m["data"] = s.Event(m["data"])
				out, _ := json.Marshal(m)
				return frames{out}
			},
		}
	}
}
