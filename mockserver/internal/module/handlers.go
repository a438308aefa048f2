package module

import (
	"bytes"
	"cmp"
	"net/http"
	"reflect"
	"strings"

	"github.com/go-faster/jx"

	"github.com/aichat/aichat"
	"github.com/aichat/aichat/internal/codec"
	"github.com/aichat/aichat/internal/jsonread"
	"github.com/aichat/aichat/internal/schema"
	"github.com/aichat/aichat/mockserver/internal/query"
)

// handlers has the handler of each command, whatever its transport. Its route, and
// who may call it, come from [aichat.Commands].
var handlers = map[string]handler{
	"AIChatCreateConversation": handle((*call).createConversation),
	"AIChatGetConversations":   handle((*call).listConversations),
	"AIChatGetConversation":    handle((*call).getConversation),
	"AIChatUpdateConversation": handle((*call).updateConversation),
	"AIChatDeleteConversation": handle((*call).deleteConversation),
	"AIChatSendMessage":        handle((*call).sendMessage),
	"AIChatGetRun":             handle((*call).getRun),
	"AIChatCancelRun":          handle((*call).cancelRun),
	"AIFeedbackAdd":            handle((*call).addFeedback),
	"AIGetAgents":              handle((*call).listChatAgents),
	"AIKnowledgeSearch":        handle((*call).searchKnowledge),

	"MngGetAINotificationsByFilter": list((*Module).notificationRows),
	"MngApproveAINotification":      handle((*call).approveNotification),
	"MngRejectAINotification":       handle((*call).rejectNotification),
	"MngRetryAINotification":        handle((*call).retryNotification),

	"MngGetAIAgentsByFilter": list((*Module).agentRows),
	"MngAddAIAgent":          handle((*call).addAgent),
	"MngUpdateAIAgent":       handle((*call).updateAgent),
	"MngDeleteAIAgent":       handle((*call).deleteAgent),
	"MngGetAIModels":         handle((*call).listModels),
	"MngGetAITools":          handle((*call).listTools),

	"MngGetAIPromptTemplatesByFilter": list((*Module).templateRows),
	"MngAddAIPromptTemplate":          handle((*call).addTemplate),
	"MngUpdateAIPromptTemplate":       handle((*call).updateTemplate),
	"MngDeleteAIPromptTemplate":       handle((*call).deleteTemplate),
	"MngTestAIPromptTemplate":         handle((*call).testTemplate),

	"MngGetAIKnowledgeStatus":    handle((*call).knowledgeStatus),
	"MngGetAIKnowledgeDocuments": handle((*call).listDocuments),
	"MngReloadAIKnowledge":       handle((*call).reloadKnowledge),

	"MngGetAIWorkflowEvents":           handle((*call).listWorkflowEvents),
	"MngGetAIWorkflowBindingsByFilter": list((*Module).bindingRows),
	"MngAddAIWorkflowBinding":          handle((*call).addBinding),
	"MngUpdateAIWorkflowBinding":       handle((*call).updateBinding),
	"MngDeleteAIWorkflowBinding":       handle((*call).deleteBinding),
	"MngTestAIWorkflowBinding":         handle((*call).testBinding),

	"MngGetAIUsageByFilter":    list((*Module).usageRows),
	"MngGetAIRunsByFilter":     list((*Module).runRows),
	"MngGetAIRunDetails":       handle((*call).getRunDetails),
	"MngGetAIFeedbackByFilter": list((*Module).feedbackRows),

	"AIPing":   handle((*call).ping),
	"AIHealth": handle((*call).health),
}

// A Request is a command as it arrived.
type Request struct {
	Token, Command string
	Data           []byte
	Unreadable     error // why it must be refused, if its parameters could not be read
}

// A Result is what came of a request.
type Result struct {
	Reply  aichat.Reply
	Done   bool    // it was carried out: it was not refused, and was no repeated question
	Runner *Runner // of the run that it queued, which the caller must run
}

// A call is one request inside the module.
type call struct {
	*Module
	owner Owner
	token string

	runner   *Runner
	repeated bool // it was a question that had been asked before
}

// Handle carries out a request for an owner. If who is the zero value, the request
// is refused, and denied says why.
func (m *Module) Handle(r Request, who Owner, denied error) Result {
	c := call{Module: m, owner: who, token: r.Token}
	data, err := c.dispatch(r, denied)
	if err != nil {
		return Result{Reply: ErrorReply(err)}
	}
	return Result{aichat.Reply{Status: http.StatusOK, Data: data}, !c.repeated, c.runner}
}

func (c *call) dispatch(r Request, denied error) ([]byte, error) {
	descriptor, known := aichat.LookupCommand(r.Command)
	wrongSession := descriptor.ManagerOnly && !c.owner.isManager()
	kind := jx.DecodeBytes(r.Data).Next()
	switch {
	case c.owner == Owner{}:
		return nil, cmp.Or(denied, errBadToken)
	case !known:
		return nil, notFound("command", r.Command)
	case wrongSession && c.Dialect.Load().WrongSession401:
		return nil, Refuse(http.StatusUnauthorized, "%s is for managers", r.Command)
	case wrongSession:
		return nil, Refuse(http.StatusForbidden, "%s is for managers", r.Command)
	case r.Unreadable != nil:
		return nil, r.Unreadable
	case kind != jx.Object && kind != jx.Null && jx.Valid(r.Data):
		return nil, invalid("a JSON %s does not fit the parameters, which are an object", kind)
	}
	return handlers[r.Command].serve(c, r.Data)
}

// ParamsOf returns the type of a command's parameters.
func ParamsOf(command string) reflect.Type { return handlers[command].params }

type handler struct {
	params reflect.Type
	serve  func(c *call, data []byte) ([]byte, error)
}

// noParams is the request of a command that takes none.
type noParams struct{}

// handle makes a handler that runs do with the module locked. The result is
// encoded after unlocking, so it must not share anything that the module changes.
func handle[P, R any](do func(*call, P) (R, error)) handler {
	return newHandler(func(c *call, params P) (R, error) {
		c.mu.Lock()
		defer c.mu.Unlock()
		return do(c, params)
	})
}

// list makes the handler of a ByFilter command, which works on a copy of the rows.
func list[T any](rows func(*Module) []T) handler {
	return newHandler(func(c *call, f query.Filter) (p aichat.Page[T], err error) {
		c.mu.Lock()
		all := rows(c.Module)
		c.mu.Unlock()
		p.Rows, p.Count, err = query.Apply(f, all)
		return p, err
	})
}

// newHandler decodes and checks the parameters, calls do, and encodes its result.
func newHandler[P, R any](do func(*call, P) (R, error)) handler {
	return handler{reflect.TypeFor[P](), func(c *call, data []byte) ([]byte, error) {
		// Every command accepts a "login", which [Tokens.Authenticate] has read already.
		if bytes.Contains(data, []byte(`"login"`)) && jsonread.IsObject(data) {
			data = codec.WithMember(data, "login", nil)
		}
		var params P
		if err := DecodeStrictly(data, &params); err != nil {
			return nil, err
		}
		if err := checkRequired(data, reflect.ValueOf(&params).Elem()); err != nil {
			return nil, err
		}
		result, err := do(c, params)
		if err != nil {
			return nil, err
		}
		dialect := c.Dialect.Load()
		return schema.Encode(result, schema.Style{NumericFlags: dialect.NumericFlags, ArrayRows: dialect.ArrayRows})
	}}
}

// checkRequired refuses a field that is absent, null or blank, unless it is tagged omitzero.
func checkRequired(data []byte, params reflect.Value) error {
	for _, f := range schema.Of(params.Type()).Fields {
		v := params.FieldByIndex(f.Index)
		switch {
		case f.OmitZero:
		case v.IsZero() && jsonread.Member(data, f.Name) == nil:
			return invalid("missing field %q", f.Name)
		case v.Kind() == reflect.String && strings.TrimSpace(v.String()) == "":
			return invalid("field %q is empty", f.Name)
		}
	}
	return nil
}

// checkSize returns an error if a field's text is over a limit.
func checkSize(field, text string, limit int) error {
	if len(text) > limit {
		return invalid("field %q is over the limit of %d bytes", field, limit)
	}
	return nil
}

// checkText is [checkSize] for a field that must not be blank either.
func checkText(field, text string, limit int) error {
	if strings.TrimSpace(text) == "" {
		return invalid("field %q is empty", field)
	}
	return checkSize(field, text, limit)
}

// setIfSent applies a field of an update, if it was sent.
func setIfSent[T any](field, sent *T) {
	if sent != nil {
		*field = *sent
	}
}

// CheckName returns an error unless name can be that of an account or a manager.
func CheckName(name string) error { return checkText("name", name, maxNameBytes) }
