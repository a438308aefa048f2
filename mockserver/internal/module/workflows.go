package module

import (
	"cmp"
	"maps"
	"slices"
	"strconv"

	"github.com/aichat/aichat"
	"github.com/aichat/aichat/mockserver/internal/book"
)

const eventWithdrawal = "withdrawal.created"

// The events are the platform's. Their variables are assumed.
var workflowEvents = []aichat.WorkflowEvent{
	{Name: "trade.opened", Description: "A position was opened", Variables: []string{"login", "name", "currency", "order", "symbol", "volume", "price"}},
	{Name: "trade.closed", Description: "A position was closed", Variables: []string{"login", "name", "currency", "order", "symbol", "volume", "price", "profit"}},
	{Name: "deposit.created", Description: "A deposit was made", Variables: []string{"login", "name", "currency", "amount"}},
	{Name: eventWithdrawal, Description: "A withdrawal was asked for", Variables: []string{"login", "name", "currency", "amount"}},
}

func workflowEventNamed(name string) (aichat.WorkflowEvent, error) {
	if i := slices.IndexFunc(workflowEvents, func(e aichat.WorkflowEvent) bool { return e.Name == name }); i >= 0 {
		return workflowEvents[i], nil
	}
	return aichat.WorkflowEvent{}, invalid(`"event" is %.80q, not trade.opened, trade.closed, deposit.created or withdrawal.created`, name)
}

// draft fills in a binding's template. A variable of the event that is not
// given has a sample value.
func (m *Module) draft(b *aichat.Binding, account book.Holder, given map[string]string) (aichat.Draft, error) {
	event, _ := workflowEventNamed(b.Event) // checkBinding has found it
	values := map[string]string{
		"login": strconv.FormatInt(account.Login, 10), "name": account.Name, "currency": account.Currency,
		"order": "700001", "symbol": "EURUSD", "volume": "0.50", "price": "1.08512", "profit": "42.50", "amount": "250.00",
	}
	maps.DeleteFunc(values, func(name, _ string) bool { return !slices.Contains(event.Variables, name) })
	maps.Copy(values, given)
	return render(m.templates.get(b.TemplateID).Body, values)
}

type bindingRef struct {
	ID string `json:"bindingId"`
}

func (*call) listWorkflowEvents(noParams) (aichat.Page[aichat.WorkflowEvent], error) {
	return onePage(workflowEvents), nil
}

func (m *Module) bindingRows() []aichat.Binding { return m.bindings.rows() }

func (m *Module) checkBinding(b aichat.Binding) error {
	switch {
	case m.agents.get(b.AgentID) == nil:
		return invalid(`"agentId": no agent %.80q`, b.AgentID)
	case m.templates.get(b.TemplateID) == nil:
		return invalid(`"templateId": no template %.80q`, b.TemplateID)
	}
	_, err := workflowEventNamed(b.Event)
	return cmp.Or(err, checkText("channel", b.Channel, maxNameBytes))
}

func (c *call) addBinding(p aichat.AddBindingParams) (aichat.Binding, error) {
	b := aichat.Binding{
		Event: p.Event, AgentID: p.AgentID, TemplateID: p.TemplateID, Channel: p.Channel,
		RequiresApproval: p.RequiresApproval, Enabled: p.Enabled,
	}
	if err := cmp.Or(c.checkBinding(b), c.bindings.checkRoom("bindings")); err != nil {
		return b, err
	}
	b.ID = c.newID("bnd_")
	c.bindings.put(b.ID, new(b))
	return b, nil
}

func (c *call) updateBinding(p aichat.UpdateBindingParams) (aichat.Binding, error) {
	return c.bindings.update("binding", p.BindingID, func(b *aichat.Binding) error {
		setIfSent(&b.Event, p.Event)
		setIfSent(&b.AgentID, p.AgentID)
		setIfSent(&b.TemplateID, p.TemplateID)
		setIfSent(&b.Channel, p.Channel)
		setIfSent(&b.RequiresApproval, p.RequiresApproval)
		setIfSent(&b.Enabled, p.Enabled)
		return c.checkBinding(*b)
	})
}

func (c *call) deleteBinding(p bindingRef) (okReply, error) {
	return replyOK, c.bindings.delete("binding", p.ID)
}

// testBinding drafts for a sample event, disabled or not, and stores nothing.
func (c *call) testBinding(p aichat.TestBindingParams) (aichat.Draft, error) {
	b, err := c.bindings.find("binding", p.BindingID)
	if err != nil {
		return aichat.Draft{}, err
	}
	account, _ := book.Builtin(book.FirstLogin)
	return c.draft(b, account, p.Variables)
}
