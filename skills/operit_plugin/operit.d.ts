// The few things that the plugin takes from the app, as of Operit 1.12.

interface HookEvent<Payload> {
  eventName: string;
  eventPayload: Payload;
}

interface Draft {
  chatId?: string | null;
  isProcessing?: boolean;
  submitSource?: string | null;
}

interface OfferedTool {
  name: string;
  description: string;
  details?: string;
  parametersStructured?: { name: string; type: string; description: string; required: boolean }[];
}

interface Prompt {
  chatId?: string | null;
  functionType?: string | null;
  processedInput?: string | null;
  preparedHistory: { kind: string; content: string }[];
  availableTools?: OfferedTool[];
  metadata?: { isSubTask?: boolean };
}

interface StoredMessage {
  timestamp: number;
  provider?: string;
  modelName?: string;
}

interface ScreenNode {
  className?: string | null;
  text?: string | null;
  contentDesc?: string | null;
  resourceId?: string | null;
  bounds?: string | null;
  isClickable?: boolean;
  children?: ScreenNode[];
}

type Hold = { action: "block"; message: string };

/** Any other result than null changes what is sent. A prompt hook of ours may give nothing else. */
interface Hook<Payload, Result = null> {
  id: string;
  function(event: HookEvent<Payload>): Promise<Result | null>;
}

declare const ToolPkg: {
  getConfigDir(pluginId: string): string;
  registerChatInputHook(hook: Hook<Draft, Hold>): void;
  registerPromptFinalizeHook(hook: Hook<Prompt>): void;
  registerPromptEstimateFinalizeHook(hook: Hook<Prompt>): void;
};

/** Each of these rejects if the app's tool fails. */
declare const Tools: {
  Chat: {
    getMessages(
      chatId: string,
      options: { order: "desc"; limit: number },
    ): Promise<{ messages: StoredMessage[] }>;
  };
  Files: {
    exists(path: string): Promise<{ exists: boolean }>;
    read(path: string): Promise<{ content: string }>;
    write(path: string, content: string): Promise<unknown>;
  };
  SoftwareSettings: {
    listModelConfigs(): Promise<{
      configs: { modelList: string[]; enableClaude1hPromptCache?: boolean }[];
    }>;
  };
  UI: {
    getPageInfo(): Promise<{ packageName: string; activityName: string; uiElements: ScreenNode }>;
  };
};

declare function getLang(): string;

declare const console: { error(message: string): void };
