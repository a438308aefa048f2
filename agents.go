package aichat

import (
	"context"
	"encoding/json"
	"iter"

	"github.com/shopspring/decimal"
)

// AgentService configures agents. It needs a manager's token.
type AgentService struct{ client *Client }

var (
	listChatAgents = declare[noParams, Page[AgentSummary]](
		clientCommand("AIGetAgents", "GET ai/agents", RetrySafe, "List the agents that this session can talk to"))
	listAgents = declare[Filter, Page[Agent]](
		managerCommand("MngGetAIAgentsByFilter", "GET ai/manager/agents", "List agents with their settings"))
	addAgent = declare[AddAgentParams, Agent](
		managerCommand("MngAddAIAgent", "POST ai/manager/agent", "Add an agent"))
	updateAgent = declare[UpdateAgentParams, Agent](
		managerCommand("MngUpdateAIAgent", "PUT ai/manager/agent", "Change an agent"))
	deleteAgent = declare[agentRef, acknowledgement](
		managerCommand("MngDeleteAIAgent", "DELETE ai/manager/agent", "Remove an agent"))
	listModels = declare[noParams, Page[Model]](
		managerCommand("MngGetAIModels", "GET ai/manager/models", "List the models that an agent can use"))
	listTools = declare[noParams, Page[Tool]](
		managerCommand("MngGetAITools", "GET ai/manager/tools", "List the tools that an agent can be given"))
)

// An AgentSummary is what any session may see of an agent.
type AgentSummary struct {
	ID          string `json:"agentId" wire:"id"`
	Name        string `json:"name"`
	Description string `json:"description" wire:"sparse"`

	Raw json.RawMessage `json:"-"`
}

// An Agent is a model with a prompt and tools.
type Agent struct {
	ID          string   `json:"agentId" wire:"id"`
	Name        string   `json:"name"`
	Description string   `json:"description" wire:"sparse"`
	Audience    Audience `json:"audience" wire:"required"`
	ModelID     string   `json:"modelId"`
	TemplateID  string   `json:"templateId" wire:"sparse"`
	Tools       []string `json:"tools" wire:"required,null"`
	Enabled     bool     `json:"enabled" wire:"required"`

	Raw json.RawMessage `json:"-"`
}

// An Audience says whether an agent or a tool is for clients or for managers.
type Audience string

// The audiences.
const (
	AudienceClient  Audience = "client"
	AudienceManager Audience = "manager"
)

// A Model is a language model with its prices per million tokens.
type Model struct {
	ID            string              `json:"modelId" wire:"id"`
	Provider      string              `json:"provider"`
	ContextTokens int64               `json:"contextTokens"`
	InputPrice    decimal.NullDecimal `json:"inputPrice"`
	OutputPrice   decimal.NullDecimal `json:"outputPrice"`
	Currency      string              `json:"currency"`

	Raw json.RawMessage `json:"-"`
}

// A Tool is a way for an agent to read platform data.
type Tool struct {
	Name        string   `json:"name" wire:"id"`
	Description string   `json:"description"`
	Audience    Audience `json:"audience" wire:"required"`
	Available   bool     `json:"available" wire:"required"`

	Raw json.RawMessage `json:"-"`
}

// AddAgentParams is the request of [AgentService.Add].
type AddAgentParams struct {
	Name        string   `json:"name"`
	Description string   `json:"description,omitzero"`
	Audience    Audience `json:"audience"`
	ModelID     string   `json:"modelId"`
	TemplateID  string   `json:"templateId,omitzero"`
	Tools       []string `json:"tools,omitzero"`
	Enabled     bool     `json:"enabled"`
}

// UpdateAgentParams is the request of [AgentService.Update]. A nil field is left
// unchanged. To clear a field, pass new("") or an empty slice.
type UpdateAgentParams struct {
	AgentID     string    `json:"agentId"`
	Name        *string   `json:"name,omitzero"`
	Description *string   `json:"description,omitzero"`
	Audience    *Audience `json:"audience,omitzero"`
	ModelID     *string   `json:"modelId,omitzero"`
	TemplateID  *string   `json:"templateId,omitzero"`
	Tools       []string  `json:"tools,omitzero"`
	Enabled     *bool     `json:"enabled,omitzero"`
}

type agentRef struct {
	ID string `json:"agentId"`
}

// ListAgents returns the agents that this session can talk to.
func (s *ChatService) ListAgents(ctx context.Context, extra ...Field) (*Page[AgentSummary], error) {
	return listChatAgents.call(ctx, s.client, noParams{}, extra)
}

// List returns a page of agents.
func (s *AgentService) List(ctx context.Context, f Filter, extra ...Field) (*Page[Agent], error) {
	return listFiltered(ctx, s.client, listAgents, f, extra)
}

// All iterates over every page of [AgentService.List], as [Page] describes.
func (s *AgentService) All(ctx context.Context, f Filter, extra ...Field) iter.Seq2[Agent, error] {
	return allFiltered(ctx, s.client, listAgents, f, extra, func(a Agent) string { return a.ID }, "agentId")
}

// Add adds an agent.
func (s *AgentService) Add(ctx context.Context, p AddAgentParams, extra ...Field) (*Agent, error) {
	return addAgent.call(ctx, s.client, p, extra)
}

// Update changes the fields of an agent that are set in p.
func (s *AgentService) Update(ctx context.Context, p UpdateAgentParams, extra ...Field) (*Agent, error) {
	return updateAgent.call(ctx, s.client, p, extra)
}

// Delete removes an agent.
func (s *AgentService) Delete(ctx context.Context, agentID string, extra ...Field) error {
	return deleteAgent.do(ctx, s.client, agentRef{agentID}, extra)
}

// ListModels returns the models that an agent can use.
func (s *AgentService) ListModels(ctx context.Context, extra ...Field) (*Page[Model], error) {
	return listModels.call(ctx, s.client, noParams{}, extra)
}

// ListTools returns the tools that an agent can be given.
func (s *AgentService) ListTools(ctx context.Context, extra ...Field) (*Page[Tool], error) {
	return listTools.call(ctx, s.client, noParams{}, extra)
}
