name: mlflow
rank: 58
fields:
  kind: mlflow.spanType
  provider: mlflow.llm.provider
  response_model: mlflow.llm.model
  usage: mlflow.chat.tokenUsage
  input: mlflow.spanInputs
  output: mlflow.spanOutputs
tags:
  mlflow.spanFunctionName: name
  mlflow.spanInputs: messages
  mlflow.spanOutputs: messages
  mlflow.spanType: checked
  mlflow.trace.session: hash
  mlflow.trace.user: hash
