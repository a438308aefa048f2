package module

import (
	"cmp"
	"slices"

	"github.com/shopspring/decimal"

	"github.com/aichat/aichat"
	"github.com/aichat/aichat/mockserver/internal/assistant"
)

// The records that every server starts with.
const (
	clientAgent     = "agt_client"
	managerAgent    = "agt_manager"
	smallModel      = "mock-small"
	largeModel      = "mock-large"
	chatTemplate    = "tpl_assistant"
	noticeTemplate  = "tpl_withdrawal"
	noticeBinding   = "bnd_withdrawal"
	billingCurrency = "USD"
)

var models = []aichat.Model{
	{ID: smallModel, Provider: "mock", ContextTokens: 128_000, InputPrice: cents(15), OutputPrice: cents(60), Currency: billingCurrency},
	{ID: largeModel, Provider: "mock", ContextTokens: 200_000, InputPrice: cents(300), OutputPrice: cents(1500), Currency: billingCurrency},
}

func cents(n int64) decimal.NullDecimal { return decimal.NewNullDecimal(decimal.New(n, -2)) }

// modelNamed returns nil if there is no such model.
func modelNamed(id string) *aichat.Model {
	if i := slices.IndexFunc(models, func(m aichat.Model) bool { return m.ID == id }); i >= 0 {
		return &models[i]
	}
	return nil
}

func (m *Module) seedSettings() {
	var clientTools, allTools []string
	for _, tool := range assistant.Tools {
		allTools = append(allTools, tool.Name)
		if !tool.ManagerOnly {
			clientTools = append(clientTools, tool.Name)
		}
	}
	m.templates.put(chatTemplate, &aichat.Template{
		ID: chatTemplate, Name: "Assistant", Version: 1, Body: "You help {{name}} with their trading. Give no investment advice.",
	})
	m.templates.put(noticeTemplate, &aichat.Template{
		ID: noticeTemplate, Name: "Withdrawal received", Version: 1,
		Body: "We have your request to withdraw {{amount}} {{currency}} from account {{login}}.",
	})
	m.agents.put(clientAgent, &aichat.Agent{
		ID: clientAgent, Name: "Trading assistant", Description: "Answers a trader's questions about their own account",
		Audience: aichat.AudienceClient, ModelID: smallModel, TemplateID: chatTemplate, Tools: clientTools, Enabled: true,
	})
	m.agents.put(managerAgent, &aichat.Agent{
		ID: managerAgent, Name: "Back office assistant", Description: "Answers the staff's questions about any account",
		Audience: aichat.AudienceManager, ModelID: largeModel, TemplateID: chatTemplate, Tools: allTools, Enabled: true,
	})
	m.bindings.put(noticeBinding, &aichat.Binding{
		ID: noticeBinding, Event: eventWithdrawal, AgentID: clientAgent, TemplateID: noticeTemplate,
		Channel: "email", RequiresApproval: true, Enabled: true,
	})
}

// mayUse lets a manager talk to any agent, and a client to those for clients.
func (c *call) mayUse(a *aichat.Agent) bool {
	return a.Enabled && (a.Audience == aichat.AudienceClient || c.owner.isManager())
}

// agentFor returns the agent for a new conversation. No id means the default.
func (c *call) agentFor(id string) (*aichat.Agent, error) {
	if id == "" {
		for a := range c.agents.all() {
			if a.Enabled && (a.Audience == aichat.AudienceManager) == c.owner.isManager() {
				return a, nil
			}
		}
		return nil, invalidState("no agent is enabled for this session")
	}
	a, err := c.agents.find("agent", id)
	switch {
	case err != nil || c.mayUse(a):
		return a, err
	case a.Audience == aichat.AudienceManager && !c.owner.isManager():
		return nil, errForManagers
	}
	return nil, invalidState("the agent is disabled")
}

func (c *call) listChatAgents(noParams) (aichat.Page[aichat.AgentSummary], error) {
	var rows []aichat.AgentSummary
	for a := range c.agents.all() {
		if c.mayUse(a) {
			rows = append(rows, aichat.AgentSummary{ID: a.ID, Name: a.Name, Description: a.Description})
		}
	}
	return onePage(rows), nil
}

func (m *Module) agentRows() []aichat.Agent { return m.agents.rows() }

func (m *Module) checkAgent(a aichat.Agent) error {
	for i, name := range a.Tools {
		if !slices.ContainsFunc(assistant.Tools, func(t assistant.Tool) bool { return t.Name == name }) || slices.Contains(a.Tools[:i], name) {
			return invalid(`"tools": %.80q is no tool, or is given twice`, name)
		}
	}
	switch {
	case a.Audience != aichat.AudienceClient && a.Audience != aichat.AudienceManager:
		return invalid(`"audience" must be client or manager`)
	case modelNamed(a.ModelID) == nil:
		return invalid(`"modelId": no model %.80q`, a.ModelID)
	case a.TemplateID != "" && m.templates.get(a.TemplateID) == nil:
		return invalid(`"templateId": no template %.80q`, a.TemplateID)
	}
	return cmp.Or(checkText("name", a.Name, maxNameBytes), checkSize("description", a.Description, maxRecordBytes))
}

func (c *call) addAgent(p aichat.AddAgentParams) (aichat.Agent, error) {
	a := aichat.Agent{
		Name: p.Name, Description: p.Description, Audience: p.Audience, ModelID: p.ModelID,
		TemplateID: p.TemplateID, Tools: append([]string{}, p.Tools...), Enabled: p.Enabled,
	}
	if err := cmp.Or(c.checkAgent(a), c.agents.checkRoom("agents")); err != nil {
		return a, err
	}
	a.ID = c.newID("agt_")
	c.agents.put(a.ID, new(a))
	return a, nil
}

type agentRef struct {
	ID string `json:"agentId"`
}

func (c *call) updateAgent(p aichat.UpdateAgentParams) (aichat.Agent, error) {
	return c.agents.update("agent", p.AgentID, func(a *aichat.Agent) error {
		setIfSent(&a.Name, p.Name)
		setIfSent(&a.Description, p.Description)
		setIfSent(&a.Audience, p.Audience)
		setIfSent(&a.ModelID, p.ModelID)
		setIfSent(&a.TemplateID, p.TemplateID)
		setIfSent(&a.Enabled, p.Enabled)
		if p.Tools != nil {
			a.Tools = p.Tools
		}
		return c.checkAgent(*a)
	})
}

// deleteAgent refuses while a binding needs the agent. Its conversations can
// still be read, but take no more questions.
func (c *call) deleteAgent(p agentRef) (none okReply, err error) {
	for b := range c.bindings.all() {
		if b.AgentID == p.ID {
			return none, invalidState("binding %s uses the agent", b.ID)
		}
	}
	return replyOK, c.agents.delete("agent", p.ID)
}

func (*call) listModels(noParams) (aichat.Page[aichat.Model], error) { return onePage(models), nil }

func (*call) listTools(noParams) (aichat.Page[aichat.Tool], error) {
	var rows []aichat.Tool
	for _, t := range assistant.Tools {
		row := aichat.Tool{Name: t.Name, Description: t.Description, Audience: aichat.AudienceClient, Available: true}
		if t.ManagerOnly {
			row.Audience = aichat.AudienceManager
		}
		rows = append(rows, row)
	}
	return onePage(rows), nil
}
