package mockserver

import (
	"bytes"
	"cmp"
	"net/http"
	"reflect"
	"slices"
	"strings"

	"github.com/go-faster/jx"

	"github.com/aichat/aichat"
	"github.com/aichat/aichat/mockserver/internal/query"
)

const commandSend = "AIChatSendMessage"

// handlers serves every transport. Routes, and who may call, come from the
// SDK's descriptors.
var handlers = map[string]handler{
	"AIChatCreateConversation": handle((*call).createConversation),
	"AIChatGetConversations":   handle((*call).listConversations),
	"AIChatGetConversation":    handle((*call).getConversation),
	"AIChatUpdateConversation": handle((*call).updateConversation),
	"AIChatDeleteConversation": handle((*call).deleteConversation),
	commandSend:                handle((*call).sendMessage),
	"AIChatGetRun":             handle((*call).getRun),
	"AIChatCancelRun":          handle((*call).cancelRun),
	"AIFeedbackAdd":            handle((*call).addFeedback),
	"AIGetAgents":              handle((*call).listChatAgents),
	"AIKnowledgeSearch":        handle((*call).searchKnowledge),

	"MngGetAINotificationsByFilter": list((*module).notificationRows),
	"MngApproveAINotification":      handle((*call).approveNotification),
	"MngRejectAINotification":       handle((*call).rejectNotification),
	"MngRetryAINotification":        handle((*call).retryNotification),

	"MngGetAIAgentsByFilter": list((*module).agentRows),
	"MngAddAIAgent":          handle((*call).addAgent),
	"MngUpdateAIAgent":       handle((*call).updateAgent),
	"MngDeleteAIAgent":       handle((*call).deleteAgent),
	"MngGetAIModels":         handle((*call).listModels),
	"MngGetAITools":          handle((*call).listTools),

	"MngGetAIPromptTemplatesByFilter": list((*module).templateRows),
	"MngAddAIPromptTemplate":          handle((*call).addTemplate),
	"MngUpdateAIPromptTemplate":       handle((*call).updateTemplate),
	"MngDeleteAIPromptTemplate":       handle((*call).deleteTemplate),
	"MngTestAIPromptTemplate":         handle((*call).testTemplate),

	"MngGetAIKnowledgeStatus":    handle((*call).knowledgeStatus),
	"MngGetAIKnowledgeDocuments": handle((*call).listDocuments),
	"MngReloadAIKnowledge":       handle((*call).reloadKnowledge),

	"MngGetAIWorkflowEvents":           handle((*call).listWorkflowEvents),
	"MngGetAIWorkflowBindingsByFilter": list((*module).bindingRows),
	"MngAddAIWorkflowBinding":          handle((*call).addBinding),
	"MngUpdateAIWorkflowBinding":       handle((*call).updateBinding),
	"MngDeleteAIWorkflowBinding":       handle((*call).deleteBinding),
	"MngTestAIWorkflowBinding":         handle((*call).testBinding),

	"MngGetAIUsageByFilter":    list((*module).usageRows),
	"MngGetAIRunsByFilter":     list((*module).runRows),
	"MngGetAIRunDetails":       handle((*call).getRunDetails),
	"MngGetAIFeedbackByFilter": list((*module).feedbackRows),

	"AIPing":   handle((*call).ping),
	"AIHealth": handle((*call).health),
}

// A call is one request inside the module.
type call struct {
	*module
	owner owner
	token string

	started  *run // for the transport to play, once it has replied
	repeated bool // it was a question that had been put before
}

func (c *call) dispatch(command string, data []byte, denied, unreadable error) ([]byte, error) {
	descriptor, known := aichat.LookupCommand(command)
	switch {
	case c.owner == owner{}:
		return nil, cmp.Or(denied, errBadToken)
	case !known:
		return nil, notFound("command", command)
	case descriptor.ManagerOnly && !c.owner.isManager() && c.dialect().WrongSession401:
		return nil, refuse(http.StatusUnauthorized, "%s is for managers", command)
	case descriptor.ManagerOnly && !c.owner.isManager():
		return nil, refuse(http.StatusForbidden, "%s is for managers", command)
	case unreadable != nil:
		return nil, unreadable
	}
	return handlers[command].serve(c, withoutLogin(data))
}

type handler struct {
	params reflect.Type
	serve  func(c *call, data []byte) ([]byte, error)
}

// noParams is the request of a command that takes none.
type noParams struct{}

// handle makes a handler of a function, which runs with the module locked and
// must return a result that shares nothing changeable with it.
func handle[P, R any](do func(*call, P) (R, error)) handler {
	return unlocked(func(c *call, params P) (R, error) {
		c.mu.Lock()
		defer c.mu.Unlock()
		return do(c, params)
	})
}

// list makes the handler of a ByFilter command, which works on a copy of the rows.
func list[T any](rows func(*module) []T) handler {
	return unlocked(func(c *call, f query.Filter) (p page[T], err error) {
		c.mu.Lock()
		all := rows(c.module)
		c.mu.Unlock()
		p.rows, p.count, err = query.Apply(f, all)
		return p, err
	})
}

func unlocked[P, R any](do func(*call, P) (R, error)) handler {
	t := reflect.TypeFor[P]()
	required := slices.DeleteFunc(query.Fields(t), func(f query.Field) bool { return f.Optional })
	return handler{t, func(c *call, data []byte) ([]byte, error) {
		var params P
		if err := decodeStrictly(data, &params); err != nil {
			return nil, err
		}
		if err := checkRequired(data, reflect.ValueOf(&params).Elem(), required); err != nil {
			return nil, err
		}
		result, err := do(c, params)
		if err != nil {
			return nil, err
		}
		return encodeResult(result, c.dialect()), nil
	}}
}

// checkRequired takes null for absent, and refuses a blank text.
func checkRequired(data []byte, params reflect.Value, required []query.Field) error {
	for _, f := range required {
		v := params.FieldByIndex(f.Index)
		switch {
		case v.IsZero() && member(data, f.Name) == nil:
			return invalid("missing field %q", f.Name)
		case v.Kind() == reflect.String && strings.TrimSpace(v.String()) == "":
			return invalid("field %q is empty", f.Name)
		}
	}
	return nil
}

// member returns the JSON of an object's member, or nil if it is absent or null.
func member(data []byte, name string) (value []byte) {
	_ = jx.DecodeBytes(data).ObjBytes(func(d *jx.Decoder, key []byte) error { // what cannot be read is absent
		wanted := string(key) == name && d.Next() != jx.Null
		raw, err := d.Raw()
		if wanted {
			value = raw
		}
		return err
	})
	return value
}

// textMember returns a member's text, or "" if it is absent or no string.
func textMember(data []byte, name string) string {
	text, _ := jx.DecodeBytes(member(data, name)).Str()
	return text
}

// mayHaveLogin spares most requests a search for the member.
func mayHaveLogin(data []byte) bool { return bytes.Contains(data, []byte(`"login"`)) }

// withoutLogin removes "login", which every command accepts beside its own fields.
func withoutLogin(data []byte) []byte {
	if !mayHaveLogin(data) || !jx.Valid(data) {
		return data
	}
	var e jx.Encoder
	e.ObjStart()
	err := jx.DecodeBytes(data).Obj(func(d *jx.Decoder, key string) error {
		value, err := d.Raw()
		if key != "login" {
			rawField(&e, key, value)
		}
		return err
	})
	if err != nil {
		return data // it is no object, which the command's own decoding reports
	}
	e.ObjEnd()
	return e.Bytes()
}

// within returns an error if a field's text is over a limit.
func within(field, text string, limit int) error {
	if len(text) > limit {
		return invalid("field %q is over the limit of %d bytes", field, limit)
	}
	return nil
}

// named is [within] for a field that must not be blank either.
func named(field, text string, limit int) error {
	if strings.TrimSpace(text) == "" {
		return invalid("field %q is empty", field)
	}
	return within(field, text, limit)
}

// set applies a field of an update, if it was sent.
func set[T any](field, sent *T) {
	if sent != nil {
		*field = *sent
	}
}
