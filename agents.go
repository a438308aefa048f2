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
	listChatAgents = declareList[noParams, AgentSummary](
		open("AIGetAgents", "GET ai/agents", RetrySafe, "List the agents that this session can talk to"))
	listAgents = declareList[Filter, Agent](
		managed("MngGetAIAgentsByFilter", "GET ai/manager/agents", "List agents with their settings"))
	addAgent = declare[AddAgentParams, Agent](
		managed("MngAddAIAgent", "POST ai/manager/agent", "Add an agent"))
	updateAgent = declare[UpdateAgentParams, Agent](
		managed("MngUpdateAIAgent", "PUT ai/manager/agent", "Change an agent"))
	deleteAgent = declare[agentRef, acknowledgement](
		managed("MngDeleteAIAgent", "DELETE ai/manager/agent", "Remove an agent"))
	listModels = declareList[noParams, Model](
		managed("MngGetAIModels", "GET ai/manager/models", "List the models that an agent can use"))
	listTools = declareList[noParams, Tool](
		managed("MngGetAITools", "GET ai/manager/tools", "List the tools that an agent can be given"))
)

// An AgentSummary is an agent as those who talk to it see it.
type AgentSummary struct {
	ID          string `json:"agentId"`
	Name        string `json:"name"`
	Description string `json:"description"`

	Raw json.RawMessage `json:"-"`
}

func (a *AgentSummary) accept(raw []byte) error {
	a.Raw = raw
	return require(raw, "agentId", a.ID != "")
}

// An Agent is a model with a prompt and tools.
type Agent struct {
	ID          string   `json:"agentId"`
	Name        string   `json:"name"`
	Description string   `json:"description"`
	Audience    Audience `json:"audience"`
	ModelID     string   `json:"modelId"`
	TemplateID  string   `json:"templateId"`
	Tools       []string `json:"tools"`
	Enabled     bool     `json:"enabled"`

	Raw json.RawMessage `json:"-"`
}

func (a *Agent) accept(raw []byte) error {
	a.Raw = raw
	return require(raw, "agentId", a.ID != "")
}

// An Audience is who an agent or a tool is for.
type Audience string

// The audiences.
const (
	AudienceClient  Audience = "client"
	AudienceManager Audience = "manager"
)

// A Model is a language model with its prices per million tokens.
type Model struct {
	ID            string              `json:"modelId"`
	Provider      string              `json:"provider"`
	ContextTokens int64               `json:"contextTokens"`
	InputPrice    decimal.NullDecimal `json:"inputPrice"`
	OutputPrice   decimal.NullDecimal `json:"outputPrice"`
	Currency      string              `json:"currency"`

	Raw json.RawMessage `json:"-"`
}

func (m *Model) accept(raw []byte) error {
	m.Raw = raw
	return require(raw, "modelId", m.ID != "")
}

// A Tool is a way for an agent to read platform data.
type Tool struct {
	Name        string   `json:"name"`
	Description string   `json:"description"`
	Audience    Audience `json:"audience"`
	Available   bool     `json:"available"`

	Raw json.RawMessage `json:"-"`
}

func (t *Tool) accept(raw []byte) error {
	t.Raw = raw
	return require(raw, "name", t.Name != "")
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

// UpdateAgentParams is the request of [AgentService.Update]. A nil field stays
// as it is; new("") or an empty slice clears it.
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

// All walks every page of [AgentService.List], as [Page] describes.
func (s *AgentService) All(ctx context.Context, f Filter, extra ...Field) iter.Seq2[Agent, error] {
	return walkFiltered(ctx, s.client, listAgents, f, extra, func(a Agent) string { return a.ID }, "agentId")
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
