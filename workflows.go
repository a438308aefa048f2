package aichat

import (
	"context"
	"encoding/json"
	"iter"
)

// WorkflowService binds platform events to notifications. It needs a manager's
// token.
type WorkflowService struct{ client *Client }

var (
	listWorkflowEvents = declare[noParams, Page[WorkflowEvent]](
		managerCommand("MngGetAIWorkflowEvents", "GET ai/manager/workflow/events", "List the platform events that can be bound"))
	listBindings = declare[Filter, Page[Binding]](
		managerCommand("MngGetAIWorkflowBindingsByFilter", "GET ai/manager/workflow/bindings", "List bindings"))
	addBinding = declare[AddBindingParams, Binding](
		managerCommand("MngAddAIWorkflowBinding", "POST ai/manager/workflow/binding", "Bind an event to an agent and a template"))
	updateBinding = declare[UpdateBindingParams, Binding](
		managerCommand("MngUpdateAIWorkflowBinding", "PUT ai/manager/workflow/binding", "Change a binding"))
	deleteBinding = declare[bindingRef, acknowledgement](
		managerCommand("MngDeleteAIWorkflowBinding", "DELETE ai/manager/workflow/binding", "Remove a binding"))
	testBinding = declare[TestBindingParams, Draft](
		managerCommand("MngTestAIWorkflowBinding", "POST ai/manager/workflow/binding/test", "Draft a binding's notification, storing nothing"))
)

// A WorkflowEvent is a kind of platform event, such as trade.closed.
type WorkflowEvent struct {
	Name        string   `json:"event" wire:"id"`
	Description string   `json:"description"`
	Variables   []string `json:"variables"` // the variables that it gives to a template

	Raw json.RawMessage `json:"-"`
}

// A Binding drafts a notification whenever its event happens.
type Binding struct {
	ID               string `json:"bindingId" wire:"id"`
	Event            string `json:"event" wire:"required"`
	AgentID          string `json:"agentId"`
	TemplateID       string `json:"templateId"`
	Channel          string `json:"channel"`
	RequiresApproval bool   `json:"requiresApproval" wire:"required"`
	Enabled          bool   `json:"enabled" wire:"required"`

	Raw json.RawMessage `json:"-"`
}

// AddBindingParams is the request of [WorkflowService.AddBinding].
type AddBindingParams struct {
	Event            string `json:"event"`
	AgentID          string `json:"agentId"`
	TemplateID       string `json:"templateId"`
	Channel          string `json:"channel"`
	RequiresApproval bool   `json:"requiresApproval"`
	Enabled          bool   `json:"enabled"`
}

// UpdateBindingParams is the request of [WorkflowService.UpdateBinding]. A nil
// field is left unchanged.
type UpdateBindingParams struct {
	BindingID        string  `json:"bindingId"`
	Event            *string `json:"event,omitzero"`
	AgentID          *string `json:"agentId,omitzero"`
	TemplateID       *string `json:"templateId,omitzero"`
	Channel          *string `json:"channel,omitzero"`
	RequiresApproval *bool   `json:"requiresApproval,omitzero"`
	Enabled          *bool   `json:"enabled,omitzero"`
}

// TestBindingParams is the request of [WorkflowService.TestBinding].
type TestBindingParams struct {
	BindingID string            `json:"bindingId"`
	Variables map[string]string `json:"variables,omitzero"` // used in place of a real event's
}

type bindingRef struct {
	ID string `json:"bindingId"`
}

// ListEvents returns the platform events that can be bound.
func (s *WorkflowService) ListEvents(ctx context.Context, extra ...Field) (*Page[WorkflowEvent], error) {
	return listWorkflowEvents.call(ctx, s.client, noParams{}, extra)
}

// ListBindings returns a page of bindings.
func (s *WorkflowService) ListBindings(ctx context.Context, f Filter, extra ...Field) (*Page[Binding], error) {
	return listFiltered(ctx, s.client, listBindings, f, extra)
}

// AllBindings iterates over every page of [WorkflowService.ListBindings], as [Page] describes.
func (s *WorkflowService) AllBindings(ctx context.Context, f Filter, extra ...Field) iter.Seq2[Binding, error] {
	return allFiltered(ctx, s.client, listBindings, f, extra, func(b Binding) string { return b.ID }, "bindingId")
}

// AddBinding binds an event to an agent and a template.
func (s *WorkflowService) AddBinding(ctx context.Context, p AddBindingParams, extra ...Field) (*Binding, error) {
	return addBinding.call(ctx, s.client, p, extra)
}

// UpdateBinding changes the fields of a binding that are set in p.
func (s *WorkflowService) UpdateBinding(ctx context.Context, p UpdateBindingParams, extra ...Field) (*Binding, error) {
	return updateBinding.call(ctx, s.client, p, extra)
}

// DeleteBinding removes a binding.
func (s *WorkflowService) DeleteBinding(ctx context.Context, bindingID string, extra ...Field) error {
	return deleteBinding.do(ctx, s.client, bindingRef{bindingID}, extra)
}

// TestBinding returns the text that a binding would draft, and stores nothing.
func (s *WorkflowService) TestBinding(ctx context.Context, p TestBindingParams, extra ...Field) (*Draft, error) {
	return testBinding.call(ctx, s.client, p, extra)
}
