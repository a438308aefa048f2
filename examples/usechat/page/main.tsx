import { createRoot } from 'react-dom/client';
import { Chat } from './Chat';

createRoot(document.querySelector('main')!).render(<Chat />);
