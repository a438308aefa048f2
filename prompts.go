package aichat

import (
	"context"
	"encoding/json"
	"iter"
)

// PromptService manages prompt templates. It needs a manager's token.
type PromptService struct{ client *Client }

var (
	listTemplates = declare[Filter, Page[Template]](
		managerCommand("MngGetAIPromptTemplatesByFilter", "GET ai/manager/templates", "List prompt templates"))
	addTemplate = declare[AddTemplateParams, Template](
		managerCommand("MngAddAIPromptTemplate", "POST ai/manager/template", "Add a prompt template"))
	updateTemplate = declare[UpdateTemplateParams, Template](
		managerCommand("MngUpdateAIPromptTemplate", "PUT ai/manager/template", "Change a prompt template"))
	deleteTemplate = declare[templateRef, acknowledgement](
		managerCommand("MngDeleteAIPromptTemplate", "DELETE ai/manager/template", "Remove a prompt template"))
	testTemplate = declare[TestTemplateParams, Draft](
		managerCommand("MngTestAIPromptTemplate", "POST ai/manager/template/test", "Fill in a template, storing nothing"))
)

// A Template is a prompt with variables.
type Template struct {
	ID      string `json:"templateId" wire:"id"`
	Name    string `json:"name"`
	Body    string `json:"body" wire:"required,empty"`
	Version int    `json:"version"`

	Raw json.RawMessage `json:"-"`
}

// A Draft is a template filled in as a test.
type Draft struct {
	Text    string   `json:"text" wire:"required,empty"`
	Missing []string `json:"missing" wire:"required,null"` // the variables that had no value

	Raw json.RawMessage `json:"-"`
}

// AddTemplateParams is the request of [PromptService.Add].
type AddTemplateParams struct {
	Name string `json:"name"`
	Body string `json:"body"`
}

// UpdateTemplateParams is the request of [PromptService.Update]. A nil field
// is left unchanged.
type UpdateTemplateParams struct {
	TemplateID string  `json:"templateId"`
	Name       *string `json:"name,omitzero"`
	Body       *string `json:"body,omitzero"`
}

// TestTemplateParams is the request of [PromptService.Test].
type TestTemplateParams struct {
	TemplateID string            `json:"templateId"`
	Variables  map[string]string `json:"variables,omitzero"`
}

type templateRef struct {
	ID string `json:"templateId"`
}

// List returns a page of templates.
func (s *PromptService) List(ctx context.Context, f Filter, extra ...Field) (*Page[Template], error) {
	return listFiltered(ctx, s.client, listTemplates, f, extra)
}

// All iterates over every page of [PromptService.List], as [Page] describes.
func (s *PromptService) All(ctx context.Context, f Filter, extra ...Field) iter.Seq2[Template, error] {
	return allFiltered(ctx, s.client, listTemplates, f, extra, func(t Template) string { return t.ID }, "templateId")
}

// Add adds a template.
func (s *PromptService) Add(ctx context.Context, p AddTemplateParams, extra ...Field) (*Template, error) {
	return addTemplate.call(ctx, s.client, p, extra)
}

// Update changes the fields of a template that are set in p.
func (s *PromptService) Update(ctx context.Context, p UpdateTemplateParams, extra ...Field) (*Template, error) {
	return updateTemplate.call(ctx, s.client, p, extra)
}

// Delete removes a template.
func (s *PromptService) Delete(ctx context.Context, templateID string, extra ...Field) error {
	return deleteTemplate.do(ctx, s.client, templateRef{templateID}, extra)
}

// Test fills in a template and stores nothing.
func (s *PromptService) Test(ctx context.Context, p TestTemplateParams, extra ...Field) (*Draft, error) {
	return testTemplate.call(ctx, s.client, p, extra)
}
